//! Clients that stop in the middle of a message. The limits are long, so these run on paused time.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use futures_util::stream;
use lifespan::axum::Server;
use lifespan::lifespan;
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
