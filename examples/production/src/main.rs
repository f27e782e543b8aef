//! One binary with two commands, so that the service and its migrations ship in one image.

use anyhow::bail;
use lifespan::ProbeServer;
use lifespan::axum::Server;
use notes::config::{Config, Shared};
use notes::migration::Migration;
use notes::{Service, api};

#[lifespan::main]
async fn main() -> anyhow::Result<()> {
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
