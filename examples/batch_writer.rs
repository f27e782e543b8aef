//! Handlers put events in a channel, a helper writes them in batches, and the stop loses none.
//!
//! ```text
//! cargo run --example batch_writer
//! curl localhost:3000/events --json '{"clicked": "buy"}'
//! ```

use std::io;
use std::path::PathBuf;

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use lifespan::axum::Server;
use lifespan::{Link, lifespan};
use serde_json::Value;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

#[lifespan]
struct App {
    #[input]
    path: PathBuf,

    // The sender is dropped after the last request. Only then is the helper awaited.
    #[resource(acquire = {
        let file = File::options().append(true).create(true).open(path).await?;
        let (sender, receiver) = mpsc::channel(1024);
        cx.spawn(write_batches(receiver, file));
        sender
    })]
    events: mpsc::Sender<Value>,
}

/// Ends when the channel is closed and empty, so it needs no stop signal.
async fn write_batches(mut events: mpsc::Receiver<Value>, mut file: File) -> io::Result<()> {
    let mut batch = Vec::new();
    while events.recv_many(&mut batch, 256).await > 0 {
        let lines: String = batch.drain(..).map(|event| format!("{event}\n")).collect();
        file.write_all(lines.as_bytes()).await?;
        // tokio reports a failed write from `flush`, and not from `sync_data`.
        file.flush().await?;
        file.sync_data().await?;
    }
    Ok(())
}

async fn record(events: app::Events<'_>, Json(event): Json<Value>) -> StatusCode {
    match events.send(event).await {
        Ok(()) => StatusCode::ACCEPTED,
        Err(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

fn router() -> Router<Link<App>> {
    Router::new().route("/events", post(record))
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    tracing_subscriber::fmt().init();
    App::builder("events.jsonl".into()).serve(Server::new("127.0.0.1:3000", router())).await
}

#[tokio::test]
async fn every_accepted_event_is_in_the_file_after_the_stop() -> anyhow::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    lifespan::testing::client(App::builder(file.path().into()), router(), async |client, app| {
        for event in 0..500 {
            client.post("/events").json(&event).await.assert_status(StatusCode::ACCEPTED);
        }
        // Nothing is awaited here, so all of these are still in the channel at the stop.
        (500..1000).for_each(|event| app.events().try_send(event.into()).unwrap());
    })
    .await?;

    let expected: String = (0..1000).map(|event| format!("{event}\n")).collect();
    assert_eq!(std::fs::read_to_string(file)?, expected);
    Ok(())
}
