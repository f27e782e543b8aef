//! The drain: still serving, while telling every client and load balancer to go elsewhere.

use lifespan_tests::client::{Frames, Http1};
use lifespan_tests::process::Signal;

use crate::table::{Column, Service, own_address, refused, row, row_where, row_with_examples};

async fn start(column: Column, delay: &str) -> Service {
    let mut command = column.command();
    command.arg(column.server(own_address())).env("LIFESPAN_DRAIN_DELAY", delay);
    column.launch(command).await
}

async fn probe(service: &Service, path: &str) -> u16 {
    service.connect().await.get(path).await.unwrap().status
}

async fn drain(service: &Service) {
    service.terminate();
    service.wait_for("cause=SIGTERM").await;
    lifespan_tests::soon("a 503", async { while probe(service, "/readyz").await != 503 {} }).await;
}

#[test]
fn readiness_says_503_while_new_connections_are_still_served() {
    row(async |column| {
        let mut service = start(column, "5m").await;
        assert_eq!(probe(&service, "/readyz").await, 200);

        drain(&service).await;
        assert_eq!(probe(&service, "/livez").await, 200);
        let mut client = service.connect().await;
        client.hello().await;
        client.closed().await;

        service.signal_again(Signal::SIGINT).await;
        service.stops_cleanly_after(&[]).await;
    });
}

#[test]
fn a_kept_alive_connection_is_served_once_more_and_told_to_close() {
    let http1 = |column: &Column| !column.http2;
    row_where(http1, async |column| {
        let service = start(column, "5m").await;
        let mut client = service.connect().await;
        assert_eq!(client.hello().await.header("connection"), None);

        drain(&service).await;
        // Longer than the stop would keep it.
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        assert_eq!(client.hello().await.header("connection"), Some("close"));
        client.closed().await;
    });
}

#[test]
fn http2_connections_get_goaway_whether_they_were_used_or_not() {
    let http2 = |column: &Column| column.http2;
    row_where(http2, async |column| {
        let service = start(column, "5m").await;
        let mut unused = Frames::over(service.stream().await).await.unwrap();
        let mut used = Frames::over(service.stream().await).await.unwrap();
        used.write(&column.request(1, "/answer/hello")).await.unwrap();
        used.next_of(Frames::DATA).await.unwrap();

        service.terminate();
        assert!(used.next_of(Frames::GOAWAY).await.is_some());
        assert!(unused.next_of(Frames::GOAWAY).await.is_some());
        assert_eq!(probe(&service, "/readyz").await, 503);
    });
}

#[test]
fn the_listener_closes_when_the_delay_is_over() {
    row_with_examples(Column::is_plain, async |column| {
        let mut service = start(column, "500ms").await;
        let began = std::time::Instant::now();
        service.terminate();
        refused(service.address).await;
        assert!(began.elapsed().as_millis() >= 500);
        service.stops_cleanly_after(&[]).await;
    });
}

#[test]
fn a_response_without_a_body_is_not_logged_as_dropped() {
    let applies = |column: &Column| column.is_plain() && !column.http2;
    row_where(applies, async |column| {
        let mut service = start(column, "5m").await;
        drain(&service).await;
        for (request, status) in [("GET /missing", 404), ("HEAD /readyz", 503)] {
            let mut client = Http1::over(service.stream().await);
            client.send(format!("{request} HTTP/1.1\r\nhost: test\r\n\r\n")).await.unwrap();
            assert_eq!(client.head().await.unwrap().status, status);
        }

        service.signal_again(Signal::SIGINT).await;
        service.stops_cleanly_after(&[]).await.never_said("request dropped");
    });
}
