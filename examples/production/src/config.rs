//! The settings, from the environment. All are read before anything starts.

use std::env;
use std::fmt::Display;
use std::net::SocketAddr;
use std::str::FromStr;

use anyhow::{Context, anyhow};

/// What both commands need.
#[derive(Clone)]
pub struct Shared {
    pub database_url: String,
    pub exports_spans: bool,
}

#[derive(Clone)]
pub struct Config {
    pub shared: Shared,
    pub redis_url: String,
    pub nats_url: String,
    pub listen_address: SocketAddr,
    pub probe_address: SocketAddr,
    pub report_at: String,
    pub report_zone: String,
}

impl Shared {
    pub fn from_env() -> anyhow::Result<Self> {
        Ok(Self {
            database_url: required("DATABASE_URL")?,
            // The exporter reads the value, and the other OTEL_ variables, itself.
            exports_spans: optional::<String>("OTEL_EXPORTER_OTLP_ENDPOINT")?.is_some(),
        })
    }
}

impl Config {
    pub fn from_env() -> anyhow::Result<Self> {
        Ok(Self {
            shared: Shared::from_env()?,
            redis_url: required("REDIS_URL")?,
            nats_url: required("NATS_URL")?,
            listen_address: optional("LISTEN_ADDRESS")?.unwrap_or(([127, 0, 0, 1], 3000).into()),
            probe_address: optional("PROBE_ADDRESS")?.unwrap_or(([127, 0, 0, 1], 3001).into()),
            report_at: optional("REPORT_AT")?.unwrap_or("0 3 * * *".into()),
            report_zone: optional("REPORT_ZONE")?.unwrap_or("UTC".into()),
        })
    }
}

fn required(name: &str) -> anyhow::Result<String> {
    optional(name)?.with_context(|| format!("{name} is not set"))
}

/// An error leaves out the value, which may hold a password.
pub fn optional<T: FromStr<Err: Display>>(name: &str) -> anyhow::Result<Option<T>> {
    match env::var_os(name).unwrap_or_default().to_string_lossy().trim() {
        "" => Ok(None),
        value => value.parse().map(Some).map_err(|error| anyhow!("{name} is not valid: {error}")),
    }
}
