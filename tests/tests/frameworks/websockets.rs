//! A WebSocket is part of the stop, however it was opened.

use std::time::Duration;

use axum::Router;
use axum::extract::ws::{self, WebSocketUpgrade};
use axum::response::Response;
use axum::routing::any;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use http_body_util::Empty;
use hyper_util::rt::{TokioExecutor, TokioIo};
use lifespan::axum::Server;
use lifespan::{Handle, Stop};
use lifespan_tests::client::{Stream, tcp};
use lifespan_tests::soon;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::app::{ANY_PORT, App, FOREVER, Served};
use crate::certificates::{Authority, handshake};

#[derive(Clone, Copy, Debug)]
enum Over {
    Http1,
    Http2,
    Tls,
}

const ALL: [Over; 3] = [Over::Http1, Over::Http2, Over::Tls];

async fn echo(socket: &mut ws::WebSocket) {
    while let Some(Ok(message)) = socket.recv().await {
        let _ = socket.send(message).await;
    }
}

async fn polite(app: Handle<'_, App>, stop: Stop, upgrade: WebSocketUpgrade) -> Response {
    let app = Handle::hold(&app);
    upgrade.on_upgrade(async move |mut socket| {
        tokio::select! {
            () = echo(&mut socket) => {}
            () = stop => {}
        }
        app.story().until("go on").await;
        socket.send(ws::Message::text(format!("{} is stopping", app.db()))).await.unwrap();
        app.story().tell("socket over");
    })
}

async fn deaf(app: Handle<'_, App>, upgrade: WebSocketUpgrade) -> Response {
    let app = Handle::hold(&app);
    upgrade.on_upgrade(async move |mut socket| {
        echo(&mut socket).await;
        app.story().tell("socket over");
    })
}

struct Socket(WebSocketStream<Box<dyn Stream>>);

impl Socket {
    async fn next(&mut self) -> Option<String> {
        let message = soon("a message", self.0.next()).await?.ok()?;
        Some(message.to_text().unwrap().to_owned())
    }

    async fn echoes(&mut self) {
        self.0.send("hello".into()).await.unwrap();
        assert_eq!(self.next().await.as_deref(), Some("hello"));
    }
}

async fn open(over: Over, path: &str, stop_timeout: Duration) -> (Served, Socket) {
    let authority = Authority::new();
    let router = Router::new().route("/polite", any(polite)).route("/deaf", any(deaf));
    let mut server = Server::new(ANY_PORT, router);
    if let Over::Tls = over {
        server = server.tls(authority.server());
    }
    let served = Served::start_with(
        |builder| builder.stop_timeout(stop_timeout),
        |listeners| server.on_listen(listeners.tell()),
    )
    .await;

    let stream = tcp(served.address()).await.unwrap();
    let mut socket = Socket(match over {
        Over::Http1 => upgrade(stream, path).await,
        Over::Tls => upgrade(handshake(authority.client(&[]), stream).await.unwrap(), path).await,
        Over::Http2 => extended_connect(stream, path).await,
    });
    socket.echoes().await;
    (served, socket)
}

async fn upgrade(stream: impl Stream, path: &str) -> WebSocketStream<Box<dyn Stream>> {
    let stream: Box<dyn Stream> = Box::new(stream);
    tokio_tungstenite::client_async(format!("ws://test{path}"), stream).await.unwrap().0
}

async fn extended_connect(stream: impl Stream, path: &str) -> WebSocketStream<Box<dyn Stream>> {
    let http2 = hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
    let (mut sender, connection) = http2.await.unwrap();
    tokio::spawn(connection);
    let request = hyper::Request::connect(format!("http://test{path}"))
        .extension(hyper::ext::Protocol::from_static("websocket"))
        .header("sec-websocket-version", "13")
        .body(Empty::<Bytes>::new());
    let response = sender.send_request(request.unwrap()).await.unwrap();
    assert_eq!(response.status(), 200);
    let stream = TokioIo::new(hyper::upgrade::on(response).await.unwrap());
    WebSocketStream::from_raw_socket(Box::new(stream) as _, Role::Client, None).await
}

#[tokio::test]
async fn one_that_watches_the_stop_has_time_to_say_goodbye() {
    let scenario = async |over| {
        let (served, mut socket) = open(over, "/polite", FOREVER).await;
        served.close_listeners().await;
        // Longer than a connection that looks idle is kept.
        tokio::time::sleep(Duration::from_millis(2500)).await;
        served.story.tell("go on");
        assert_eq!(socket.next().await.as_deref(), Some("notes is stopping"), "{over:?}");
        assert_eq!(socket.next().await, None, "{over:?}");
        drop(socket);
        assert_eq!(served.stop().await, ["go on", "socket over", "db released"], "{over:?}");
    };
    futures_util::future::join_all(ALL.map(scenario)).await;
}

#[tokio::test]
async fn one_that_ignores_the_stop_is_cut_before_the_releases() {
    let scenario = async |over| {
        let (served, mut socket) = open(over, "/deaf", Duration::from_secs(4)).await;
        served.close_listeners().await;
        socket.echoes().await;
        assert_eq!(served.stop().await, ["socket over", "db released"], "{over:?}");
        assert_eq!(socket.next().await, None, "{over:?}");
    };
    futures_util::future::join_all(ALL.map(scenario)).await;
}
