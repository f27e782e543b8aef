//! Connections without a request in progress as the stop begins.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::get;
use futures_util::future::{join_all, try_join_all};
use futures_util::stream;
use lifespan::Handle;
use lifespan_tests::client::{Frames, Http1, tcp};
use lifespan_tests::process::Signal;
use tokio::sync::mpsc;

use crate::in_process::{App, connect};
use crate::table::{Column, assert_done, refused, row, row_where, row_with_examples};

#[test]
fn an_idle_connection_is_closed_without_waiting_for_anything() {
    row_with_examples(
        |_| true,
        async |column| {
            let mut service = column.start(&[]).await;
            let mut idle = service.connect().await;
            idle.hello().await;
            let waiting = service.begin_waiting().await;

            service.terminate();
            idle.closed().await;

            service.go();
            waiting.succeeds().await;
            service.stops_cleanly_after(&["request ends"]).await;
        },
    );
}

#[test]
fn a_client_that_says_nothing_or_stalls_does_not_hold_up_the_stop() {
    row(async |column| {
        let mut service = column.start(&[]).await;
        let request = column.first_request("/answer/hello");
        let mut clients = vec![Http1::connect(service.address).await.unwrap()];
        // For HTTP/2: inside the preface, twice; after it; and inside the head.
        for length in [0, 10, 20, 24, request.len() - 20] {
            clients.push(Http1::over(service.stream().await));
            clients.last_mut().unwrap().send(&request[..length]).await.unwrap();
        }
        if !column.http2 {
            let mut kept_alive = Http1::over(service.stream().await);
            assert_done(&kept_alive.get("/answer/hello").await.unwrap());
            kept_alive.send(&request[..10]).await.unwrap();
            clients.push(kept_alive);
        }

        let began = Instant::now();
        service.terminate();
        service.stops_cleanly_after(&[]).await;
        assert!(began.elapsed() < Duration::from_secs(25), "it waited for the head timeout");
    });
}

const WITHIN_A_MOMENT: Duration = Duration::from_millis(950);

/// Repeats `scenario` until the machine was fast enough for it to prove something.
async fn conclusively(scenario: impl AsyncFn() -> bool) {
    for _ in 0..20 {
        if scenario().await {
            return;
        }
    }
    panic!("the machine is too slow for this test");
}

/// Sends `rest` once the listener has closed, and expects an answer if that was within the moment.
async fn finish_late(column: Column, earlier_request: bool, split: impl Fn(&[u8]) -> usize) {
    conclusively(async || {
        let mut service = column.start(&[]).await;
        let request = column.first_request("/answer/wait");
        let (beginning, rest) = request.split_at(split(&request));
        let began = Instant::now();
        let mut client = Http1::over(service.stream().await);
        if earlier_request {
            assert_done(&client.get("/answer/hello").await.unwrap());
        }
        client.send(beginning).await.unwrap();

        service.close().await;
        // Longer than a kept-alive connection gets if it has sent nothing.
        tokio::time::sleep(Duration::from_millis(200)).await;
        let _ = client.send(rest).await;
        if began.elapsed() > WITHIN_A_MOMENT {
            return false;
        }
        service.wait_for("request begins").await;
        service.go();
        let answer = client.closed().await;
        assert!(answer.windows(4).any(|text| text == b"done"), "it got {answer:?}");
        drop(client);
        service.stops_cleanly_after(&["request ends"]).await;
        true
    })
    .await;
}

#[test]
fn a_client_that_has_only_connected_gets_a_moment_for_its_request() {
    row(async |column| finish_late(column, false, |_| 0).await);
}

#[test]
fn half_a_request_head_gets_a_moment_to_be_finished() {
    row(async |column| finish_late(column, false, |request| request.len() - 20).await);
}

#[test]
fn half_of_a_later_request_head_gets_a_moment_too() {
    row_where(|column| !column.http2, async |column| finish_late(column, true, |_| 10).await);
}

#[test]
fn requests_that_wait_in_the_kernel_as_the_signal_arrives_are_answered() {
    row_with_examples(
        |_| true,
        async |column| conclusively(async || wait_in_the_kernel(column).await).await,
    );
}

async fn wait_in_the_kernel(column: Column) -> bool {
    let mut service = column.start(&[]).await;
    let mut accepted = service.connect().await;
    accepted.hello().await;
    // Past the time in which a connection still counts as busy.
    tokio::time::sleep(Duration::from_millis(150)).await;

    service.signal(Signal::SIGSTOP);
    let began = Instant::now();
    let count = if column.tls { 3 } else { 30 };
    let backlog = join_all((0..count).map(|_| tcp(service.address))).await;
    let requests = try_join_all(
        backlog
            .into_iter()
            .map(async |stream| column.client(stream.unwrap()).await?.call("/answer/hello").await),
    );
    let signal = async {
        // The requests are polled first. This lets the HTTP/2 clients' tasks write them. One longer
        // sleep could pass without any of them running, if this process were held up.
        for _ in 0..20 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        service.terminate();
        service.signal(Signal::SIGCONT);
    };
    let (_, responses, ()) = tokio::join!(biased; accepted.hello(), requests, signal);
    // A TLS client cannot send its request ahead, and its handshake gets only a moment.
    if column.tls && responses.is_err() && began.elapsed() > WITHIN_A_MOMENT {
        return false;
    }
    responses.unwrap().iter().for_each(assert_done);
    service.stops_cleanly_after(&[]).await;
    true
}

#[test]
fn an_http2_client_that_ignores_goaway_does_not_hold_up_the_stop() {
    let http2 = |column: &Column| column.http2;
    row_where(http2, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = Frames::over(service.stream().await).await.unwrap();
        client.write(&column.request(1, "/answer/hello")).await.unwrap();
        client.next_of(Frames::DATA).await.unwrap();

        service.terminate();
        client.next_of(Frames::GOAWAY).await.unwrap();
        service.stops_cleanly_after(&[]).await;
    });
}

#[test]
fn an_http2_client_that_talks_but_never_asks_does_not_hold_up_the_stop() {
    let http2 = |column: &Column| column.http2;
    row_where(http2, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = Frames::over(service.stream().await).await.unwrap();
        client.next_of(Frames::SETTINGS).await.unwrap();

        service.terminate();
        client.next_of(Frames::GOAWAY).await.unwrap();
        let _ = client.send(Frames::PING, 0, 0, &[0; 8]).await;
        service.stops_cleanly_after(&[]).await;
    });
}

#[test]
fn an_http2_request_that_crosses_goaway_is_answered() {
    let http2 = |column: &Column| column.http2;
    row_where(http2, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = Frames::over(service.stream().await).await.unwrap();
        // This keeps the connection open however slow the test is.
        client.write(&column.request(1, "/answer/wait")).await.unwrap();
        service.wait_for("request begins").await;

        service.terminate();
        let goaway = client.next_of(Frames::GOAWAY).await.unwrap();
        assert_eq!(goaway, [0x7f, 0xff, 0xff, 0xff, 0, 0, 0, 0], "any stream, and no error");
        client.write(&column.request(3, "/answer/hello")).await.unwrap();
        assert!(client.next_of(Frames::DATA).await.unwrap().ends_with(b"done"));

        service.go();
        service.wait_for("request ends").await;
        drop(client);
        service.stops_cleanly_after(&["request ends"]).await;
    });
}

/// Its head went out before the stop, so it could not say `Connection: close`.
#[tokio::test]
async fn the_request_after_a_response_that_spans_the_stop_is_answered() {
    let (chunks, mut sent) = mpsc::unbounded_channel::<io::Result<Bytes>>();
    let body = Body::from_stream(stream::poll_fn(move |cx| sent.poll_recv(cx)));
    let body = Arc::new(Mutex::new(body));
    let stop = async move |app: Handle<'_, App>| Handle::request_stop(&app);
    let router = Router::new()
        .route("/", get(async move || std::mem::take(&mut *body.lock().unwrap())))
        .route("/stop", get(stop));
    let stream = connect(router).await;
    let address = stream.peer_addr().unwrap();
    let mut client = Http1::over(stream);
    client.send_get("/").await.unwrap();
    assert_eq!(client.head().await.unwrap().header("connection"), None);

    lifespan_tests::client::get(address, "/stop").await.unwrap();
    refused(address).await;
    // Longer than a kept-alive connection gets after its last response.
    tokio::time::sleep(Duration::from_millis(200)).await;

    // A paused clock stands still while a thread works, however slow the rest of this test is.
    let (_working, done) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || done.recv());
    tokio::time::pause();
    drop(chunks);
    assert_eq!(client.chunk().await.unwrap(), None);
    assert_eq!(client.get("/").await.unwrap().header("connection"), Some("close"));
}
