//! The service's settings. `PORT`, `DATABASE_URL` and `DELIVERY_FILE` override the file that
//! `SETTINGS_FILE` names, if any: `{"port": 3000, "delivery_file": "delivered.jsonl"}`.
//!
//! The file is JSON because half of a JSON file is invalid. Half of a TOML file may parse.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, ensure};
use serde::Deserialize;
use sqlx::sqlite::SqliteConnectOptions;

/// With `PartialEq`, a reload that finds the same settings replaces nothing.
#[derive(Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub port: u16,
    pub database_url: String,
    pub delivery_file: PathBuf,
}

impl Default for Config {
    fn default() -> Self {
        let (database_url, delivery_file) = ("sqlite:notes.db".into(), "delivered.jsonl".into());
        Self { port: 3000, database_url, delivery_file }
    }
}

impl Config {
    pub fn from_env() -> anyhow::Result<Self> {
        let file = match variable("SETTINGS_FILE") {
            Some(path) => Self::from_file(&path).with_context(|| format!("cannot read {path}"))?,
            None => Self::default(),
        };
        let port = variable("PORT").unwrap_or_else(|| file.port.to_string());
        Ok(Self {
            port: port.parse().with_context(|| format!("PORT is {port:?}, not a port number"))?,
            database_url: variable("DATABASE_URL").unwrap_or(file.database_url),
            delivery_file: variable("DELIVERY_FILE").map_or(file.delivery_file, PathBuf::from),
        })
    }

    fn from_file(path: &str) -> anyhow::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }
}

pub fn sqlite_options(url: &str) -> anyhow::Result<SqliteConnectOptions> {
    // sqlx would take any other text for the name of a file, and create it.
    ensure!(url.starts_with("sqlite:"), "DATABASE_URL must start with `sqlite:`");
    Ok(url.parse::<SqliteConnectOptions>()?.create_if_missing(true))
}

fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}
