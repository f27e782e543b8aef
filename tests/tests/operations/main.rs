//! What an operator sees of a service: probes, logs, timelines, the watchdog and systemd.

mod checks;
mod events;
mod leaving;
mod links;
mod manual;
mod metrics;
mod plans;
mod probes;
mod timelines;
mod tutorial;

#[cfg(unix)]
mod logs;
#[cfg(unix)]
mod program;
#[cfg(unix)]
mod stderr;
#[cfg(unix)]
mod systemd;
#[cfg(target_os = "linux")]
mod systemd_sockets;
#[cfg(unix)]
mod watchdog;

use std::time::Duration;

use lifespan::BoxError;

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

async fn work(milliseconds: u64) {
    tokio::time::sleep(ms(milliseconds)).await;
}

fn fail(text: &str) -> Result<(), BoxError> {
    Err(text.into())
}
