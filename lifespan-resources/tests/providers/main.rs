//! Each provider against the real server, which `.ci/resources` installs. A test starts its own.

#![cfg(target_os = "linux")]

mod child;
mod claims;
mod every_client;
mod kafka;
mod nats;
mod pools;
mod redis;
mod support;
mod telemetry;
mod tls;
mod transactions;
mod watch;
