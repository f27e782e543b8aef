//! A notes API on SQLite, with a background task that delivers each note to a file.
//!
//! ```text
//! cargo run --example service
//! curl localhost:3000/notes --json '{"text": "hello"}'
//! ```
//!
//! SIGHUP reads the settings again; `config.rs` says where they come from.

mod api;
mod config;
mod log;
mod notes;
mod outbox;

use lifespan::axum::Server;
use lifespan::{Handle, Task, lifespan};
use sqlx::{Sqlite, SqlitePool, Transaction};

pub use self::config::Config;
use self::config::sqlite_options;

/// Start-up goes down this struct, and teardown goes back up.
#[lifespan]
pub struct AppState {
    #[resource(blocking, acquire = Config::from_env()?, reload)]
    config: Config,

    // A listener cannot move, so a reload only reports a new port.
    #[resource(acquire = config.port, on_change = keep)]
    port: u16,

    #[resource(
        acquire = SqlitePool::connect_with(sqlite_options(&config.database_url)?).await?,
        check = db.acquire().await?,
        release = db.close().await,
        on_change = rebuild,
    )]
    db: SqlitePool,

    // Not a hook, which runs only once: a new database needs the tables too.
    #[resource(acquire = notes::create_tables(db).await?, on_change = rebuild)]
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
async fn main() -> Result<(), lifespan::Error> {
    log::to_stdout();
    let server = Server::<AppState>::with_async(async |app| {
        Ok((("127.0.0.1", *app.port()), api::router().with_state::<()>(Handle::link(&app))))
    });
    AppState::builder().serve(server.probes()).await
}
