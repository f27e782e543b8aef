//! From SIGTERM to the end of an idle process.

use std::time::Duration;

use anyhow::Result;

use crate::child::Child;
use crate::load::idle_connection;
use crate::measure::in_turns;
use crate::table::{Target, Unit, row};

const SERVERS: [&str; 4] = ["lifespan", "axum", "actix-web", "tokio-graceful-shutdown"];

pub fn run() -> Result<()> {
    let times: [_; SERVERS.len()] = in_turns(101, |server| {
        let mut server = Child::start(&[SERVERS[server]])?;
        drop(idle_connection(server.address)?);
        // Until its threads have gone to sleep.
        std::thread::sleep(Duration::from_millis(10));
        let sent = server.terminate()?;
        Ok([(server.exited()? - sent).as_secs_f64()])
    })?;
    for (name, [theirs]) in SERVERS.into_iter().zip(times).skip(1) {
        row("SIGTERM to exit", times[0][0], name, theirs, Unit::Seconds, Target::Better(1.0));
    }
    Ok(())
}
