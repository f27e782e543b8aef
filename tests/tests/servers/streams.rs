//! Responses without an end: event streams and WebSockets.

use std::time::Duration;

use lifespan_tests::client::{Frames, Http1};

use crate::table::{Column, SHORT_STOP, Service, row, row_where};

#[test]
fn a_stream_that_watches_the_stop_ends_properly() {
    row(async |column| {
        let mut service = column.start(&[]).await;
        let stream = service.begin("/events/watch").await;
        service.wait_for("stream begins").await;

        service.terminate();
        assert!(stream.result().await.unwrap().body.ends_with("goodbye"));
        let exit = service.stops_cleanly_after(&["stream dropped", "cache.release begins"]).await;
        exit.never_said("request dropped");
    });
}

#[test]
fn a_stream_that_ignores_the_stop_is_dropped_at_the_deadline() {
    row(async |column| {
        let mut service = column.start(&[SHORT_STOP]).await;
        let stream = service.begin("/events/endless").await;
        service.wait_for("stream begins").await;

        service.terminate();
        stream.gets_cut_off().await;
        service.stops_cleanly_after(&["stream dropped", "cache.release begins"]).await;
    });
}

async fn upgrade(service: &Service) -> Http1 {
    let mut client = Http1::over(service.stream().await);
    let request = "GET /socket HTTP/1.1\r\nhost: test\r\nconnection: upgrade\r\nupgrade: websocket\r\n\
                   sec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    client.send(request).await.unwrap();
    assert_eq!(client.head().await.unwrap().status, 101);
    service.wait_for("socket begins").await;
    client
}

#[test]
fn nothing_is_released_under_a_websocket() {
    let http1 = |column: &Column| !column.http2;
    row_where(http1, async |column| {
        let mut service = column.start(&[]).await;
        let mut socket = upgrade(&service).await;

        service.close().await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        service.go();
        assert_eq!(socket.bytes(9).await.unwrap(), b"\x81\x07goodbye");
        drop(socket);
        service.stops_cleanly_after(&["socket ends", "worker.stop begins"]).await;
    });
}

#[test]
fn a_websocket_that_ignores_the_stop_is_cut_at_the_deadline() {
    let http1 = |column: &Column| !column.http2;
    row_where(http1, async |column| {
        let mut service = column.start(&[SHORT_STOP]).await;
        let mut socket = upgrade(&service).await;

        service.terminate();
        assert_eq!(socket.closed().await, b"");
        service.stops_cleanly_after(&["socket dropped", "cache.release begins"]).await;
    });
}

#[test]
fn nothing_is_released_under_a_websocket_over_http2() {
    let applies = |column: &Column| column.http2 && column.framework == "axum";
    row_where(applies, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = Frames::over(service.stream().await).await.unwrap();
        let head = Frames::header_block(&[
            (":method", "CONNECT"),
            (":protocol", "websocket"),
            (":scheme", "http"),
            (":authority", "test"),
            (":path", "/socket"),
            ("sec-websocket-version", "13"),
        ]);
        client.send(Frames::HEADERS, Frames::END_HEADERS, 1, &head).await.unwrap();
        service.wait_for("socket begins").await;

        service.terminate();
        client.next_of(Frames::GOAWAY).await.unwrap();
        // Longer than a client without streams may ignore GOAWAY.
        tokio::time::sleep(Duration::from_millis(1300)).await;
        service.go();
        assert_eq!(client.next_of(Frames::DATA).await.unwrap(), b"\x81\x07goodbye");
        drop(client);
        service.stops_cleanly_after(&["socket ends", "worker.stop begins"]).await;
    });
}
