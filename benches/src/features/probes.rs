//! Readiness over checks that each go to the runtime's queue once, as the cheapest I/O would.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use axum::routing::get;
use axum::{Json, Router};
use futures_util::future::join_all;
use lifespan::axum::Server;
use lifespan::lifespan;
use seq_macro::seq;
use tokio::task::yield_now;

use crate::child::announce;
use crate::servers::{ANY_PORT, listen};

macro_rules! with_lifespan {
    ($checks:literal) => {{
        seq!(N in 0..$checks {
            #[lifespan]
            struct Checked {
                #( #[resource(acquire = N, check = yield_now().await)] field~N: u64, )*
            }
        });
        let server = Server::new(ANY_PORT, Router::new()).probes().on_listen(announce);
        Ok(Checked::builder().serve(server).await?)
    }};
}

#[tokio::main]
pub async fn serve(arguments: &[String]) -> Result<()> {
    match (arguments[0].as_str(), arguments[1].parse()?) {
        ("lifespan", 1) => with_lifespan!(1),
        ("lifespan", 100) => with_lifespan!(100),
        ("plain", checks) => by_hand(checks).await,
        _ => bail!("there is no such server: {arguments:?}"),
    }
}

async fn by_hand(checks: usize) -> Result<()> {
    let names = &*(0..checks).map(|field| format!("field{field}")).collect::<Vec<_>>().leak();
    let ready = move || async move {
        join_all(names.iter().map(|_| yield_now())).await;
        Json(names.iter().map(|name| (name, "up")).collect::<BTreeMap<_, _>>())
    };
    Ok(axum::serve(listen().await?, Router::new().route("/readyz", get(ready))).await?)
}
