//! The main example as a careful person writes it without lifespan, on `axum::serve`. The rolling
//! restart runs both.

#[path = "../../../examples/service/config.rs"]
mod config;
#[path = "../../../examples/service/log.rs"]
mod log;
#[path = "../../../examples/service/notes.rs"]
mod notes;
#[path = "../../../examples/service/outbox.rs"]
mod outbox;

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use sqlx::SqlitePool;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::config::Config;
use self::notes::{NewNote, Note};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    log::to_stdout();
    let config = Config::from_env()?;
    let drain_delay = Duration::from_millis(std::env::var("DRAIN_DELAY_MS")?.parse()?);
    #[cfg(unix)]
    let mut signal = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut signal = tokio::signal::windows::ctrl_c()?;
    let db = SqlitePool::connect_with(config::sqlite_options(&config.database_url)?).await?;
    notes::create_tables(&db).await?;

    let (stop, mut stopped) = watch::channel(());
    let (pool, file) = (db.clone(), config.delivery_file);
    let outbox = tokio::spawn(async move {
        while timeout(Duration::from_millis(250), stopped.changed()).await.is_err() {
            if let Err(error) = outbox::deliver(&pool, &file).await {
                tracing::error!(error = error.to_string(), "delivery failed");
            }
        }
    });

    let (status, ready) = watch::channel(StatusCode::OK);
    let router = Router::new()
        .route("/notes", get(list).post(create))
        .route("/livez", get(StatusCode::OK))
        .route("/readyz", get(move || std::future::ready(*ready.borrow())))
        .with_state(db.clone());
    let listener = TcpListener::bind(("127.0.0.1", config.port)).await?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    let drained = async move {
        signal.recv().await;
        status.send_replace(StatusCode::SERVICE_UNAVAILABLE);
        sleep(drain_delay).await;
    };
    axum::serve(listener, router).with_graceful_shutdown(drained).await?;

    drop(stop);
    outbox.await?;
    db.close().await;
    Ok(())
}

async fn list(State(db): State<SqlitePool>) -> Result<Json<Vec<Note>>, StatusCode> {
    notes::all(&db).await.map(Json).map_err(failed)
}

async fn create(
    State(db): State<SqlitePool>,
    Json(new): Json<NewNote>,
) -> Result<(StatusCode, Json<Note>), StatusCode> {
    let mut tx = db.begin().await.map_err(failed)?;
    let note = notes::add(&mut tx, new).await.map_err(failed)?;
    tx.commit().await.map_err(failed)?;
    Ok((StatusCode::CREATED, Json(note)))
}

fn failed(error: sqlx::Error) -> StatusCode {
    tracing::error!(error = error.to_string(), "request failed");
    StatusCode::INTERNAL_SERVER_ERROR
}
