//! Clients that stop in the middle of a message. The limits are long, so these run on paused time.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use futures_util::stream;
use lifespan::axum::Server;
use lifespan::lifespan;
use lifespan_tests::client::Http1;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

#[lifespan]
struct App {}

async fn connect(router: Router<lifespan::Link<App>>) -> TcpStream {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let server = Server::new(listener, router);
    tokio::spawn(App::builder().stop_on(std::future::pending::<()>()).serve(server));
    client
}

/// Gives the whole minutes until `happened`, or `None` after `most` of them. It goes in steps,
/// because paused time jumps to the next timer without waiting for a socket.
async fn minutes_until(most: u64, mut happened: impl FnMut() -> bool) -> Option<u64> {
    let began = Instant::now();
    while !happened() {
        if began.elapsed().as_secs() >= most * 60 {
            return None;
        }
        sleep(Duration::from_secs(1)).await;
    }
    Some((began.elapsed().as_secs() + 30) / 60)
}

#[tokio::test]
async fn a_client_that_stops_reading_cannot_keep_its_response_for_ever() {
    let (alive, mut bodies) = mpsc::unbounded_channel();
    let endless = async move || {
        let (body, watcher) = mpsc::channel::<()>(1);
        alive.send(watcher).unwrap();
        Body::from_stream(stream::repeat_with(move || {
            let _ = &body;
            Ok::<_, Infallible>(Bytes::from_static(&[0; 1 << 16]))
        }))
    };
    let mut client = connect(Router::new().fallback(endless)).await;
    client.write_all(b"GET / HTTP/1.1\r\nhost: test\r\n\r\n").await.unwrap();
    let body = bodies.recv().await.unwrap();

    // More than the kernel holds, so that the server gets to write again.
    let mut much = vec![0; 32 << 20];
    for _ in 0..2 {
        tokio::time::pause();
        assert_eq!(minutes_until(8, || body.is_closed()).await, None, "a pause is allowed");
        tokio::time::resume();
        client.read_exact(&mut much).await.unwrap();
    }
    // The kernel goes on taking bytes for a while, in real time.
    sleep(Duration::from_millis(500)).await;
    tokio::time::pause();
    let minutes = minutes_until(60, || body.is_closed()).await;
    assert!(minutes.is_some_and(|minutes| minutes >= 11), "after {minutes:?} minutes");
}

/// Sends a head with `framing`, and `pieces` 40 s apart. Gives the status, if there is one within
/// five more minutes.
async fn upload(framing: &str, pieces: &[&str]) -> Option<u16> {
    let mut client = Http1::over(connect(Router::new().fallback(async |_: Bytes| ())).await);
    client.get("/").await.unwrap();
    client.send(format!("POST / HTTP/1.1\r\nhost: test\r\n{framing}\r\n\r\n")).await.unwrap();
    tokio::time::pause();
    for piece in pieces {
        for _ in 0..40 {
            sleep(Duration::from_secs(1)).await;
        }
        client.send(piece).await.unwrap();
    }
    minutes_until(5, || false).await;
    tokio::time::resume();
    let response = tokio::time::timeout(Duration::from_secs(1), client.head()).await;
    Some(response.ok()?.unwrap().status)
}

#[tokio::test]
async fn a_body_that_stops_short_of_its_length_fails() {
    assert_eq!(upload("content-length: 4", &["a", "b"]).await, Some(400));
}

#[tokio::test]
async fn a_slow_body_that_keeps_coming_is_read_to_its_end() {
    assert_eq!(upload("content-length: 4", &["a", "b", "c", "d"]).await, Some(200));
}

#[tokio::test]
async fn a_body_without_a_length_may_be_quiet() {
    assert_eq!(upload("transfer-encoding: chunked", &["1\r\na\r\n"]).await, None);
}

#[tokio::test]
async fn under_actix_a_body_that_stops_short_of_its_length_fails_too() {
    use actix_web::web::{Payload, to};

    /// The worker has a clock of its own.
    async fn read(body: Payload) -> String {
        tokio::time::pause();
        let began = Instant::now();
        let error = body.to_bytes().await.unwrap_err();
        tokio::time::resume();
        format!("{error} at minute {}", began.elapsed().as_secs() / 60)
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut client = Http1::connect(listener.local_addr().unwrap()).await.unwrap();
    client.send("POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 4\r\n\r\na").await.unwrap();
    let app = || actix_web::App::new().default_service(to(read));
    let server = lifespan::actix::Server::new(listener, app);
    tokio::spawn(App::builder().stop_on(std::future::pending::<()>()).serve(server));

    let answer = client.response().await.unwrap().body;
    assert!(answer.ends_with("the client stalled for 60s at minute 1"), "{answer}");
    assert_eq!(client.closed().await, b"");
}
