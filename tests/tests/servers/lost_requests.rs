//! Each request that the stop cuts is reported once, and no other is.

use std::net::TcpListener;
use std::os::fd::OwnedFd;

use lifespan_tests::client::{Frames, Http1};
use lifespan_tests::process::Process;

use crate::table::{Column, SHORT_STOP, row_where};

const DROPPED: &str = "request dropped during the stop";

#[test]
fn a_large_response_that_the_stop_cuts_is_reported() {
    let applies = |column: &Column| column.flavor == "multi_thread";
    row_where(applies, async |column| {
        let mut service = column.start(&[SHORT_STOP]).await;
        service.connect().await.hello().await;
        let mut client = Http1::over(service.stream().await);
        client.send(column.first_request("/answer/large")).await.unwrap();
        client.bytes(1000).await.unwrap();

        service.terminate();
        let exit = service.stops_cleanly_after(&[DROPPED, "/answer/large"]).await;
        assert_eq!(exit.output.lines_with(DROPPED).count(), 1);
    });
}

#[test]
fn a_small_response_that_an_http2_window_holds_back_is_reported() {
    let applies = |column: &Column| column.http2 && column.is_plain();
    row_where(applies, async |column| {
        let mut service = column.start(&[SHORT_STOP]).await;
        let mut client = Frames::over(service.stream().await).await.unwrap();
        let window_of_one_byte = [0, 4, 0, 0, 0, 1];
        client.send(Frames::SETTINGS, 0, 0, &window_of_one_byte).await.unwrap();
        client.write(&column.request(1, "/answer/hello")).await.unwrap();
        client.next_of(Frames::DATA).await.unwrap();

        service.terminate();
        let exit = service.stops_cleanly_after(&[DROPPED, "/answer/hello"]).await;
        assert_eq!(exit.output.lines_with(DROPPED).count(), 1);
    });
}

#[test]
fn a_large_response_that_arrives_whole_is_not_reported() {
    row_where(Column::is_plain, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = service.connect().await;
        assert!(client.call("/answer/large").await.unwrap().body.len() >= 8 << 20);

        service.terminate();
        service.stops_cleanly_after(&[]).await.never_said(DROPPED);
    });
}

#[test]
fn without_a_subscriber_a_dropped_request_is_reported_on_stderr() {
    row_where(Column::is_plain, async |column| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = Http1::connect(listener.local_addr().unwrap()).await.unwrap();
        client.send(column.first_request("/answer/hang")).await.unwrap();
        let mut command = column.command();
        command.args([SHORT_STOP, "log=off", &column.server("stdin")]);
        command.stdin(OwnedFd::from(listener));
        let mut process = Process::start(command);
        process.wait_for("request begins").await;

        process.terminate();
        process.exit().await.code(0).reported(&[DROPPED, "/answer/hang"]);
    });
}

/// hyper does not ask such a body for its end.
#[test]
fn a_stream_that_fills_its_declared_length_is_not_reported() {
    let applies = |column: &Column| column.framework == "axum" && column.is_plain();
    row_where(applies, async |column| {
        let mut service = column.start(&[]).await;
        let call = service.begin("/sized/wait").await;
        service.wait_for("request begins").await;

        service.close().await;
        service.go();
        call.succeeds().await;
        service.stops_cleanly_after(&[]).await.never_said(DROPPED);
    });
}
