//! Requests in progress as the stop begins get their whole response, and only then is anything
//! released.

use std::time::Duration;

use lifespan_tests::client::{Frames, Http1};
use lifespan_tests::soon;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::table::{Column, assert_done, own_address, row_where, row_with_examples};

const LARGE: usize = 8 << 20;

#[test]
fn a_request_in_flight_is_answered_before_any_release() {
    row_with_examples(
        |_| true,
        async |column| {
            let mut service = column.start(&[]).await;
            let waiting = service.begin_waiting().await;

            service.close().await;
            service.go();
            let response = waiting.succeeds().await;
            let http1 = column.is_http() && !column.http2;
            assert_eq!(response.header("connection"), http1.then_some("close"));
            let order = ["request ends", "worker.stop begins", "cache.release begins"];
            service.stops_cleanly_after(&order).await.never_said("dropped");
        },
    );
}

#[test]
fn work_that_a_request_spawned_ends_before_any_release() {
    let plain = |column: &Column| !column.tls;
    row_with_examples(plain, async |column| {
        let mut service = column.start(&[]).await;
        service.begin("/answer/spawn").await.succeeds().await;

        service.close().await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        service.go();
        service.stops_cleanly_after(&["work ends", "cache.release begins"]).await;
    });
}

#[test]
fn the_request_that_asks_for_the_stop_is_answered() {
    row_with_examples(
        |_| true,
        async |column| {
            let mut service = column.start(&[]).await;
            service.begin("/answer/stop").await.succeeds().await;
            service.stops_cleanly_after(&["cause=requested"]).await;
        },
    );
}

#[test]
fn a_handler_that_panics_during_the_stop_costs_only_its_own_request() {
    let plain = |column: &Column| !column.tls;
    row_where(plain, async |column| {
        let mut service = column.start(&[]).await;
        let waiting = service.begin_waiting().await;
        let panicking = service.begin("/answer/wait+panic").await;
        service.wait_for_lines("request begins", 2).await;

        service.close().await;
        service.go();
        waiting.succeeds().await;
        match panicking.result().await {
            Ok(response) => assert_eq!(response.status, 500),
            Err(error) => assert_eq!(error.to_string(), r#"gRPC status Some("13")"#),
        }
        service.stops_cleanly_after(&["handler failed", "request blew up"]).await;
    });
}

#[test]
fn a_client_that_leaves_during_the_stop_is_not_waited_for() {
    row_with_examples(Column::is_http, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = Http1::over(service.stream().await);
        client.send(column.first_request("/answer/hang")).await.unwrap();
        service.wait_for("request begins").await;

        service.close().await;
        drop(client);
        service.stops_cleanly_after(&["request dropped\n", "cache.release begins"]).await;
    });
}

#[test]
fn an_http2_request_that_its_client_cancels_is_not_waited_for() {
    let http2 = |column: &Column| column.http2;
    row_where(http2, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = service.connect().await;
        tokio::select! {
            response = client.call("/answer/hang") => panic!("it got {response:?}"),
            _ = service.wait_for("request begins") => {}
        }

        service.terminate();
        service.stops_cleanly_after(&["request dropped\n", "cache.release begins"]).await;
    });
}

#[test]
fn an_upload_in_progress_may_finish() {
    let http1 = |column: &Column| !column.http2;
    row_with_examples(
        |column| column.is_http() && http1(column),
        async |column| {
            let mut service = column.start(&[]).await;
            let mut client = Http1::over(service.stream().await);
            let head =
                "POST /echo HTTP/1.1\r\nhost: test\r\ncontent-length: 4\r\nexpect: 100-continue";
            client.send(format!("{head}\r\n\r\n")).await.unwrap();
            assert_eq!(client.head().await.unwrap().status, 100);
            client.send("do").await.unwrap();

            service.close().await;
            // Longer than a head may take.
            tokio::time::sleep(Duration::from_millis(1200)).await;
            client.send("ne").await.unwrap();
            assert_done(&client.response().await.unwrap());
            service.stops_cleanly_after(&[]).await;
        },
    );
}

#[test]
fn a_slow_reader_gets_all_of_a_large_response() {
    let applies = |column: &Column| !column.http2 && column.flavor == "multi_thread";
    row_with_examples(
        |column| column.is_http() && applies(column),
        async |column| {
            let mut service = column.start(&[]).await;
            let mut client = Http1::over(service.stream().await);
            client.send_get("/answer/large").await.unwrap();
            assert_eq!(client.head().await.unwrap().status, 200);

            service.close().await;
            tokio::time::sleep(Duration::from_millis(1500)).await;
            assert_eq!(client.closed().await.len(), LARGE);
            service.stops_cleanly_after(&[]).await;
        },
    );
}

/// The kernel resets a socket that is closed with unread bytes, and drops what it has not yet sent.
#[test]
fn bytes_that_nobody_reads_do_not_cut_the_last_response_short() {
    let applies = |column: &Column| !column.http2 && column.flavor == "multi_thread";
    row_where(applies, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = Http1::over(service.stream().await);
        let head = "POST /answer/large HTTP/1.1\r\nhost: test\r\ncontent-length: 1000000\r\n\r\n";
        client.send(head).await.unwrap();
        assert_eq!(client.head().await.unwrap().status, 200);
        client.send([b'x'; 50_000]).await.unwrap();

        service.close().await;
        for _ in 0..LARGE >> 16 {
            client.bytes(1 << 16).await.unwrap();
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        drop(client);
        service.stops_cleanly_after(&[]).await;
    });
}

#[test]
fn an_http2_response_that_waits_for_flow_control_is_not_cut_short() {
    let applies = |column: &Column| column.http2 && column.flavor == "multi_thread";
    row_where(applies, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = Frames::over(service.stream().await).await.unwrap();
        client.write(&column.request(1, "/answer/large")).await.unwrap();
        let mut received = client.next_of(Frames::DATA).await.unwrap().len();

        service.terminate();
        let ping = loop {
            match client.next().await.unwrap() {
                (Frames::DATA, data) => received += data.len(),
                (Frames::PING, ping) => break ping,
                _ => {}
            }
        };
        client.send(Frames::PING, Frames::ACK, 0, &ping).await.unwrap();
        // Longer than a client may ignore GOAWAY.
        tokio::time::sleep(Duration::from_millis(1500)).await;

        let window = u32::try_from(2 * LARGE).unwrap().to_be_bytes();
        client.send(Frames::WINDOW_UPDATE, 0, 1, &window).await.unwrap();
        client.send(Frames::WINDOW_UPDATE, 0, 0, &window).await.unwrap();
        // As real clients do, this one writes while it reads, also after the server's last byte.
        while let Some(data) = client.next_of(Frames::DATA).await {
            received += data.len();
            let _ = client.send(Frames::WINDOW_UPDATE, 0, 0, &1_u32.to_be_bytes()).await;
        }
        assert!(received >= LARGE, "it got {received} bytes");
        drop(client);
        service.stops_cleanly_after(&[]).await;
    });
}

#[test]
fn a_connection_that_a_handler_opened_for_a_pool_can_be_closed_properly() {
    let plain = |column: &Column| !column.tls;
    row_with_examples(plain, async |column| {
        let database = TcpListener::bind(own_address()).await.unwrap();
        let upstream = format!("upstream={}", database.local_addr().unwrap());
        let mut service = column.start(&[&upstream]).await;
        service.begin("/answer/connect").await.succeeds().await;
        let (mut connection, _) = database.accept().await.unwrap();

        service.terminate();
        let mut farewell = [0; 3];
        soon("a farewell", connection.read_exact(&mut farewell)).await.unwrap();
        assert_eq!(&farewell, b"bye");
        connection.write_all(b"!").await.unwrap();
        service.exit().await.code(0).logged(&["leave ends", "db.release ends"]);
    });
}
