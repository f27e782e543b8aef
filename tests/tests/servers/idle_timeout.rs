//! The limit on a connection without requests is too long to wait for, so these run on paused time.

use std::time::Duration;

use axum::Router;
use lifespan_tests::client::{Frames, Http1};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use crate::in_process::{connect, pass};
use crate::table::Column;

/// Sends `bytes`, which begin with a whole request, and gives the minutes until the server closes.
async fn minutes_held_by(bytes: &[u8]) -> u64 {
    let mut client = connect(Router::new().fallback(async || "done")).await;
    client.write_all(bytes).await.unwrap();
    let mut received = Vec::new();
    while !received.windows(4).any(|text| text == b"done") {
        assert_ne!(client.read_buf(&mut received).await.unwrap(), 0);
    }

    tokio::time::pause();
    let began = Instant::now();
    // In steps, because paused time jumps to the next timer without waiting for a socket.
    while timeout(Duration::from_secs(1), client.read_to_end(&mut received)).await.is_err() {
        assert!(began.elapsed() < Duration::from_secs(7200), "the connection is still open");
    }
    (began.elapsed().as_secs() + 30) / 60
}

fn request(http2: bool) -> Vec<u8> {
    Column { framework: "axum", http2, tls: false, flavor: "current_thread" }.first_request("/")
}

#[tokio::test]
async fn an_idle_connection_outlasts_a_load_balancers_but_not_for_ever() {
    assert_eq!(minutes_held_by(&request(false)).await, 65);
}

#[tokio::test]
async fn half_a_head_that_came_with_the_request_before_cannot_hold_a_connection() {
    assert_eq!(minutes_held_by(&[&request(false)[..], b"GET / HT"].concat()).await, 65);
}

#[tokio::test]
async fn half_of_a_later_http2_head_cannot_hold_a_connection() {
    let half = Frames::encode(Frames::HEADERS, 0, 3, &Frames::header_block(&[(":method", "GET")]));
    assert_eq!(minutes_held_by(&[request(true), half].concat()).await, 11);
}

#[tokio::test]
async fn an_http2_channel_that_has_not_been_used_is_idle_and_not_late_with_a_head() {
    let mut client = Frames::over(connect(Router::new()).await).await.unwrap();
    // The answer to a ping shows that the server has read the settings before it.
    client.send(Frames::PING, 0, 0, &[0; 8]).await.unwrap();
    client.next_of(Frames::PING).await.unwrap();
    pass(4 * 60).await;
    let column = Column { framework: "axum", http2: true, tls: false, flavor: "current_thread" };
    client.write(&column.request(1, "/")).await.unwrap();
    loop {
        match client.next().await.expect("it is still open").0 {
            Frames::HEADERS => break,
            kind => assert_ne!(kind, Frames::GOAWAY),
        }
    }
}

#[tokio::test]
async fn each_request_starts_the_idle_time_over() {
    let mut client = Http1::over(connect(Router::new()).await);
    for _ in 0..3 {
        assert_eq!(client.get("/").await.unwrap().status, 404);
        pass(50 * 60).await;
    }
}
