//! A notes API on SQLite, with a background task that delivers each note to a file.
//!
//! ```text
//! cargo run --example service
//! curl localhost:3000/notes --json '{"text": "hello"}'
//! ```

mod api;
mod config;
mod log;
mod notes;
mod outbox;

use lifespan::axum::Server;
use lifespan::{Task, lifespan};
use sqlx::{Sqlite, SqlitePool, Transaction};

pub use self::config::Config;

/// Start-up goes down this struct, and teardown goes back up.
#[lifespan]
pub struct AppState {
    #[input]
    config: Config,

    #[resource(
        acquire = SqlitePool::connect_with(config.database()?).await?,
        check = db.acquire().await?,
        release = db.close().await,
    )]
    db: SqlitePool,

    #[hook(on_startup = notes::create_tables(db).await?)]
    schema: (),

    #[per_request(
        acquire = db.begin().await?,
        release = if outcome.is_success() { tx.commit().await? } else { tx.rollback().await? },
    )]
    tx: Transaction<'static, Sqlite>,

    #[task(
        run = outbox::deliver(db, &config.delivery_file).await?,
        every = "250ms",
        on_error = restart,
    )]
    outbox: Task,
}

#[lifespan::main]
async fn main() -> anyhow::Result<()> {
    log::to_stdout();
    let config = Config::from_env()?;
    let server = Server::new(("127.0.0.1", config.port), api::router()).probes();
    AppState::builder(config).serve(server).await?;
    Ok(())
}
