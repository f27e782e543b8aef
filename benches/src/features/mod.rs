//! The other features, each on a small and a large input, beside what one would write by hand.

pub mod probes;
mod test_client;
pub mod tls;
pub mod transactions;

use anyhow::Result;

use crate::http::{show, under_load};
use crate::load::Protocol::{ConnectionEach, KeepAlive};
use crate::table::Target;

pub fn run() -> Result<()> {
    for checks in ["1", "100"] {
        let (ours, theirs) = (["probes", "lifespan", checks], ["probes", "plain", checks]);
        let figures = under_load(&ours, &theirs, KeepAlive, ("http", "readyz"))?;
        show(&format!("`/readyz`, {checks} checked"), "a route that checks", figures, Target::None);
    }
    for rows in ["1", "1000"] {
        let (ours, theirs) = (["transactions", "lifespan"], ["transactions", "plain"]);
        let figures = under_load(&ours, &theirs, KeepAlive, ("http", rows))?;
        let target = if rows == "1" { Target::Better(0.97) } else { Target::None };
        show(&format!("a transaction, {rows} rows"), "`begin` and `commit`", figures, target);
    }
    for (work, protocol, path) in [
        ("TLS, 5 B", KeepAlive, "small"),
        ("TLS, 256 KiB", KeepAlive, "large"),
        ("TLS, a connection each", ConnectionEach, "small"),
    ] {
        let figures =
            under_load(&["tls", "lifespan"], &["tls", "plain"], protocol, ("https", path))?;
        show(work, "axum-server", figures, Target::None);
    }
    test_client::run()
}
