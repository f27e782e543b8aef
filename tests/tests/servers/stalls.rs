//! Clients that stop in the middle of a message. The limits are long, so these run on paused time.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use futures_util::{StreamExt, TryStreamExt, stream};
use lifespan_tests::client::{Frames, Http1, Http2};
use lifespan_tests::soon;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use crate::in_process::{App, connect, pass};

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

/// Sends a head with `framing`, and `pieces` 30 s apart. Gives how the body ended, if it does within
/// five more minutes.
async fn upload(framing: &str, pieces: &[&str]) -> Option<Result<(), String>> {
    let (progress, mut progressed) = mpsc::unbounded_channel();
    let (end, mut ended) = mpsc::unbounded_channel();
    let read = async move |body: Body| {
        let tell = || progress.send(()).unwrap();
        tell();
        let read = body.into_data_stream().map_ok(|_| tell()).try_collect::<()>().await;
        end.send(read.map_err(|error| error.to_string())).unwrap();
    };
    let mut client = Http1::over(connect(Router::new().fallback(read)).await);
    client.send(format!("POST / HTTP/1.1\r\nhost: test\r\n{framing}\r\n\r\n")).await.unwrap();
    soon("the handler", progressed.recv()).await;
    for piece in pieces {
        pass(30).await;
        client.send(piece).await.unwrap();
        soon("a piece", progressed.recv()).await;
    }
    pass(5 * 60).await;
    ended.try_recv().ok()
}

#[tokio::test]
async fn a_body_that_stops_short_of_its_length_fails() {
    let stalled = Err("the client stalled for 60s".to_owned());
    assert_eq!(upload("content-length: 4", &["a", "b"]).await, Some(stalled));
}

#[tokio::test]
async fn a_slow_body_that_keeps_coming_is_read_to_its_end() {
    assert_eq!(upload("content-length: 4", &["a", "b", "c", "d"]).await, Some(Ok(())));
}

#[tokio::test]
async fn a_body_without_a_length_may_be_quiet() {
    assert_eq!(upload("transfer-encoding: chunked", &["1\r\na\r\n"]).await, None);
}

#[tokio::test]
async fn a_body_that_has_failed_is_over() {
    let (errors, mut counted) = mpsc::unbounded_channel();
    let drain = async move |body: Body| {
        tokio::time::pause();
        errors.send(body.into_data_stream().take(9).count().await).unwrap();
    };
    let mut client = Http1::over(connect(Router::new().fallback(drain)).await);
    client.send("POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 4\r\n\r\n").await.unwrap();
    assert_eq!(counted.recv().await, Some(1));
}

#[tokio::test]
async fn the_time_before_a_handler_asks_for_the_body_does_not_count() {
    let late = async |body: Body| {
        pass(120).await;
        axum::body::to_bytes(body, 4).await.unwrap()
    };
    let mut client = connect(Router::new().fallback(late)).await;
    let head = "POST / HTTP/1.1\r\nhost: test\r\ncontent-length: 4\r\nexpect: 100-continue\r\n\r\n";
    client.write_all(head.as_bytes()).await.unwrap();
    // The client's own time limit begins after the clock's jump.
    client.readable().await.unwrap();
    let mut client = Http1::over(client);
    assert_eq!(client.head().await.unwrap().status, 100);
    client.send("abcd").await.unwrap();
    assert_eq!(client.response().await.unwrap().body, "abcd");
}

/// The first body fills the connection's window, so the client may not send the second.
#[tokio::test]
async fn an_http2_body_may_wait_behind_one_that_is_read_late() {
    let (go_on, may_go_on) = watch::channel(false);
    let read = async move |uri: axum::http::Uri, body: Body| {
        if uri.path() == "/late" {
            may_go_on.clone().wait_for(|go_on| *go_on).await.unwrap();
        }
        axum::body::to_bytes(body, usize::MAX).await.map(drop).map_err(|error| error.to_string())
    };
    let client = Http2::over(connect(Router::new().fallback(read)).await).await.unwrap();
    let responses = ["http://test/late", "http://test/prompt"]
        .map(|uri| client.send(hyper::Request::post(uri).body(vec![0; 8 << 20].into()).unwrap()));
    client.get("/").await.unwrap();
    // The window fills in real time.
    sleep(Duration::from_millis(200)).await;
    pass(5 * 60).await;
    go_on.send_replace(true);
    for response in responses {
        assert_eq!(response.await.unwrap().body, "");
    }
}

#[tokio::test]
async fn an_http2_body_that_stops_short_of_its_length_fails_in_the_end() {
    let (waits, mut waited) = mpsc::unbounded_channel();
    let read = async move |body: Body| {
        tokio::time::pause();
        let began = Instant::now();
        axum::body::to_bytes(body, 4).await.unwrap_err();
        // Rounded, since the limit for a ping, which began a moment earlier, is as long.
        waits.send((began.elapsed().as_secs() + 30) / 60).unwrap();
    };
    let mut client = Frames::over(connect(Router::new().fallback(read)).await).await.unwrap();
    let head = [(":method", "POST"), (":scheme", "http"), (":path", "/"), ("content-length", "4")];
    let head = Frames::header_block(&head);
    client.send(Frames::HEADERS, Frames::END_HEADERS, 1, &head).await.unwrap();
    assert_eq!(waited.recv().await, Some(11));
}

#[tokio::test]
async fn under_actix_a_body_that_stops_short_of_its_length_fails_too() {
    use actix_web::web::{Payload, to};

    /// The worker has a clock of its own.
    async fn read(mut body: Payload) -> String {
        tokio::time::pause();
        let began = Instant::now();
        body.next().await.unwrap().unwrap();
        let error = body.next().await.unwrap().unwrap_err();
        assert!(body.next().await.is_none());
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
    assert!(answer.contains("the client stalled for 60s"), "{answer}");
    assert!(answer.ends_with("at minute 1"), "{answer}");
    assert_eq!(client.closed().await, b"");
}
