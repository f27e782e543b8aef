//! Replacing values in a running service, as its clients and its operator see it.
//!
//! The ignored tests start PostgreSQL and Redis; `.ci/reloading` runs them.
#![cfg(unix)]

mod certificates;
mod daemons;
mod healing;
mod load;
#[path = "../operations/program.rs"]
#[allow(dead_code, reason = "these tests do not just wait for the exit")]
mod program;
mod requests;
mod rotation;
mod served;
mod sighup;
mod systemd;
