//! A WebSocket and an event stream that say goodbye at the stop, instead of being cut off.
//!
//! ```text
//! cargo run --example streams
//! curl -N localhost:3000/events
//! ```

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use axum::response::sse::{Event, Sse};
use axum::routing::get;
use futures_util::{Stream, StreamExt, stream};
use lifespan::axum::Server;
use lifespan::{Handle, Link, Stop, Task, lifespan};
use tokio::sync::watch;
use tokio::time::Instant;

#[lifespan]
struct App {
    #[resource(acquire = Instant::now())]
    started: Instant,

    #[resource(acquire = watch::Sender::new(Duration::ZERO))]
    uptime: watch::Sender<Duration>,

    #[task(run = { uptime.send_replace(started.elapsed()); }, every = "1s")]
    clock: Task,
}

async fn socket(started: app::Started<'_>, stop: Stop, upgrade: WebSocketUpgrade) -> Response {
    // The socket outlives this request. Without `hold`, moving the handle there does not compile.
    let started = Handle::hold(&started);
    upgrade.on_upgrade(async move |socket| {
        if let Err(error) = answer(socket, &started, stop).await {
            tracing::debug!(%error, "the client has gone");
        }
    })
}

async fn answer(mut socket: WebSocket, started: &Instant, stop: Stop) -> Result<(), axum::Error> {
    loop {
        tokio::select! {
            () = &stop => break,
            message = socket.recv() => match message.transpose()? {
                Some(Message::Text(_)) => socket.send(format!("{:?}", started.elapsed()).into()).await?,
                Some(_) => {}
                None => return Ok(()),
            },
        }
    }
    let goodbye = CloseFrame { code: close_code::AWAY, reason: "stopping".into() };
    socket.send(Message::Close(Some(goodbye))).await
}

async fn events(
    uptime: app::Uptime<'_>,
    stop: Stop,
) -> Sse<impl Stream<Item = Result<Event, Infallible>> + use<>> {
    let ticks = stream::unfold(uptime.subscribe(), async |mut uptime| {
        uptime.changed().await.ok()?;
        let event = Event::default().data(uptime.borrow().as_secs().to_string());
        Some((event, uptime))
    });
    let goodbye = stream::iter([Event::default().event("goodbye").data("stopping")]);
    Sse::new(ticks.take_until(stop).chain(goodbye).map(Ok))
}

fn router() -> Router<Link<App>> {
    Router::new().route("/socket", get(socket)).route("/events", get(events))
}

#[lifespan::main]
async fn main() -> Result<(), lifespan::Error> {
    tracing_subscriber::fmt().init();
    App::builder().serve(Server::new("127.0.0.1:3000", router())).await
}

#[tokio::test]
async fn both_clients_hear_a_goodbye() -> anyhow::Result<()> {
    use futures_util::SinkExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};
    use tokio_tungstenite::tungstenite::Message;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let served =
        tokio::spawn(App::builder().stop_on(stopped).serve(Server::new(listener, router())));

    let (mut socket, _) =
        tokio_tungstenite::connect_async(format!("ws://{address}/socket")).await?;
    socket.send("how long?".into()).await?;
    assert!(matches!(socket.next().await, Some(Ok(Message::Text(_)))));
    let mut events = TcpStream::connect(address).await?;
    events.write_all(b"GET /events HTTP/1.1\r\nhost: test\r\n\r\n").await?;
    events.read_u8().await?;

    drop(stop);
    let Some(Ok(Message::Close(Some(goodbye)))) = socket.next().await else { panic!("cut off") };
    assert_eq!(u16::from(goodbye.code), close_code::AWAY);
    let mut rest = String::new();
    events.read_to_string(&mut rest).await?;
    // The last chunk, of length 0, tells a finished response from a broken one.
    assert!(rest.ends_with("event: goodbye\ndata: stopping\n\n\r\n0\r\n\r\n"), "{rest:?}");
    Ok(served.await??)
}
