//! From SIGTERM to the end of an idle process.

use std::time::Duration;

use anyhow::Result;

use crate::child::Child;
use crate::load::idle_connection;
use crate::measure::in_turns;
use crate::table::{Target, Unit, row};

const SERVERS: [&str; 5] =
    ["lifespan", "given-listener", "axum", "actix-web", "tokio-graceful-shutdown"];

pub fn run() -> Result<()> {
    let times: [_; SERVERS.len()] = in_turns(51, |server| {
        let mut server = Child::start(&[SERVERS[server]])?;
        drop(idle_connection(server.address)?);
        // Until its threads have gone to sleep.
        std::thread::sleep(Duration::from_millis(10));
        let sent = server.terminate()?;
        Ok([(server.exited()? - sent).as_secs_f64()])
    })?;
    // On a port of its own, lifespan waits 5 ms for handshakes that are still on the wire.
    for (work, [ours]) in ["SIGTERM to exit", "the same on a given listener"].into_iter().zip(times)
    {
        for (name, [theirs]) in SERVERS.into_iter().zip(times).skip(2) {
            row(work, ours, name, theirs, Unit::Seconds, Target::Better(1.0));
        }
    }
    Ok(())
}
