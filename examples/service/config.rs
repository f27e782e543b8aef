//! The service's settings, from the environment.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use sqlx::sqlite::SqliteConnectOptions;

pub struct Config {
    pub port: u16,
    pub database_url: String,
    pub delivery_file: PathBuf,
}

impl Config {
    pub fn from_env() -> anyhow::Result<Self> {
        let port = variable("PORT", "3000");
        Ok(Self {
            port: port.parse().with_context(|| format!("PORT is {port:?}, not a port number"))?,
            database_url: variable("DATABASE_URL", "sqlite:notes.db"),
            delivery_file: variable("DELIVERY_FILE", "delivered.jsonl").into(),
        })
    }

    pub fn database(&self) -> anyhow::Result<SqliteConnectOptions> {
        // sqlx would take any other text for the name of a file, and create it.
        ensure!(self.database_url.starts_with("sqlite:"), "DATABASE_URL must start with `sqlite:`");
        Ok(self.database_url.parse::<SqliteConnectOptions>()?.create_if_missing(true))
    }
}

fn variable(name: &str, default: &str) -> String {
    let value = env::var_os(name).unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" => default.to_owned(),
        value => value.to_owned(),
    }
}
