//! One binary with two commands, so that the service and its migrations ship in one image.

use anyhow::bail;
use lifespan::ProbeServer;
use lifespan::axum::Server;
use lifespan_resources::opentelemetry;
use notes::config::{Config, Shared, optional};
use notes::migration::Migration;
use notes::{Service, api};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[lifespan::main]
async fn main() -> anyhow::Result<()> {
    let levels = optional("RUST_LOG")?.unwrap_or(Targets::new().with_default(Level::INFO));
    tracing_subscriber::registry()
        .with(opentelemetry::layer().with_filter(LevelFilter::INFO))
        .with(tracing_subscriber::fmt::layer().with_ansi(false).with_filter(levels))
        .init();

    match std::env::args_os().skip(1).collect::<Vec<_>>().as_slice() {
        [command] if command == "serve" => serve(Config::from_env()?).await,
        [command] if command == "migrate" => migrate(Shared::from_env()?).await,
        _ => bail!("usage: notes serve | notes migrate"),
    }
}

async fn serve(config: Config) -> anyhow::Result<()> {
    let api = Server::new(config.listen_address, api::router());
    let probes = ProbeServer::new(config.probe_address);
    Ok(Service::builder(config).serve((api, probes)).await?)
}

async fn migrate(config: Shared) -> anyhow::Result<()> {
    Ok(Migration::builder(config).run(async |job| job.apply().await).await??)
}
