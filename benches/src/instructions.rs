//! The instructions that a server runs for a request, outside the kernel. Counts repeat where times
//! drift, so they can show a difference of 2%. This needs valgrind.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::child::Child;
use crate::load::Summary;
use crate::table::{Target, Unit, row};

const HTTP1: &[&str] = &["--h1", "-c32"];
const HTTP2: &[&str] = &["-c4", "-m8"];

pub fn run() -> Result<()> {
    for (protocol, client) in [("keep-alive", HTTP1), ("HTTP/2", HTTP2)] {
        let plain = a_request(&["lifespan"], client)?;
        let theirs = a_request(&["axum-nodelay"], client)?;
        let work = format!("{protocol}, 5 B");
        row(&work, plain, "`axum::serve`", theirs, Unit::Count, Target::Better(1.0));

        for (work, server) in [
            ("an unused per-request field", ["per-request"].as_slice()),
            ("a replaceable field", &["replaceable", "1h"]),
        ] {
            let (work, ours) = (format!("{protocol}, {work}"), a_request(server, client)?);
            row(&work, ours, "a state with none", plain, Unit::Count, Target::Within(1.02));
        }
    }
    Ok(())
}

/// The difference between a long and a short run, in which the start and the stop cancel out.
fn a_request(server: &[&str], client: &[&str]) -> Result<f64> {
    const SHORT: u32 = 800;
    const LONG: u32 = 4_000;
    Ok((count(server, client, LONG)? - count(server, client, SHORT)?) / f64::from(LONG - SHORT))
}

fn count(server: &[&str], client: &[&str], requests: u32) -> Result<f64> {
    let counts = tempfile::NamedTempFile::new()?;
    let mut valgrind = Command::new("valgrind");
    valgrind
        .args(["--tool=cachegrind", "--cache-sim=no", "--log-file=/dev/null"])
        .arg(format!("--cachegrind-out-file={}", counts.path().display()))
        .arg(std::env::current_exe()?)
        // With more, the count would depend on how often they look for work in vain.
        .env("TOKIO_WORKER_THREADS", "1");
    let mut server = Child::start_as(&mut valgrind, server).context("is valgrind installed?")?;

    let mut h2load = Command::new("h2load");
    h2load.args(client).arg(format!("-n{requests}"));
    let served = Summary::of(h2load.arg(format!("http://{}/small", server.address)))?;
    ensure!(served.successes == f64::from(requests), "a request failed");
    server.terminate()?;
    server.exited()?;

    let counts = std::fs::read_to_string(counts.path())?;
    let total = counts.lines().find_map(|line| line.strip_prefix("summary:"));
    Ok(total.context("valgrind gave no count")?.trim().parse()?)
}
