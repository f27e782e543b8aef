//! Whole requests on loopback, beside `axum::serve` with graceful shutdown.

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::child::Child;
use crate::load::{self, Protocol};
use crate::measure::{compare, in_turns};
use crate::table::{Target, Unit, row};

const ROUNDS: usize = 11;
const BESIDE: &str = "`axum::serve`";

pub fn run() -> Result<()> {
    for (protocol, name) in [
        (Protocol::KeepAlive, "keep-alive"),
        (Protocol::ConnectionEach, "a connection each"),
        (Protocol::Http2, "HTTP/2"),
    ] {
        for (path, size) in [("small", "5 B"), ("large", "256 KiB")] {
            // Without TCP_NODELAY, HTTP/2 stalls for 40 ms at a time; HTTP/1 saves a system call.
            let theirs = if matches!(protocol, Protocol::Http2) { "axum-nodelay" } else { "axum" };
            let figures = under_load(&["lifespan"], &[theirs], protocol, ("http", path))?;
            show(&format!("{name}, {size}"), BESIDE, figures, Target::Better(1.0));
        }
    }

    let [ours, theirs] = compare(3, [&|| memory_each("lifespan"), &|| memory_each("axum")])?;
    row("memory a connection", ours, BESIDE, theirs, Unit::Bytes, Target::Better(1.0));
    Ok(())
}

/// Requests a second, the 99th percentile, and the server's processor time a request.
pub type Figures = [f64; 3];

pub fn under_load(
    ours: &[&str],
    theirs: &[&str],
    protocol: Protocol,
    (scheme, path): (&str, &str),
) -> Result<[Figures; 2]> {
    in_turns(ROUNDS, |contestant| {
        let server = Child::start([ours, theirs][contestant])?;
        let before = server.cpu_seconds()?;
        let served = load::apply(protocol, &format!("{scheme}://{}/{path}", server.address))?;
        Ok([served.per_second, served.p99, (server.cpu_seconds()? - before) / served.requests])
    })
}

pub fn show(work: &str, beside: &str, [ours, theirs]: [Figures; 2], target: Target) {
    row(&format!("{work}: requests"), ours[0], beside, theirs[0], Unit::PerSecond, target);
    row(&format!("{work}: p99"), ours[1], beside, theirs[1], Unit::Seconds, target);
    row(&format!("{work}: CPU a request"), ours[2], beside, theirs[2], Unit::Seconds, Target::None);
}

fn memory_each(server: &str) -> Result<f64> {
    const CONNECTIONS: u32 = 4_000;
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;

    let server = Child::start(&[server])?;
    let open = || (0..CONNECTIONS).map(|_| load::idle_connection(server.address));
    let _warm_up = open().take(100).collect::<Result<Vec<_>>>()?;
    let before = server.resident_bytes()?;
    let _connections = open().collect::<Result<Vec<_>>>()?;
    Ok((server.resident_bytes()? - before) / f64::from(CONNECTIONS))
}
