//! Work that does not end: the process exits all the same, and releases what it safely can.

use lifespan_tests::client::Http1;
use lifespan_tests::process::Signal;

use crate::table::{Client, Column, SHORT_STOP, row_where, row_with_examples};

#[test]
fn stuck_handlers_are_dropped_before_any_release() {
    row_with_examples(
        |_| true,
        async |column| {
            let mut service = column.start(&[SHORT_STOP]).await;
            let calls = [service.begin("/answer/hang").await, service.begin("/answer/hang").await];
            service.wait_for_lines("request begins", 2).await;

            service.terminate();
            let dropped = ["request dropped\n", "request dropped\n", "cache.release begins"];
            let exit = service.stops_cleanly_after(&dropped).await;
            let named = exit.output.lines_with("request dropped during the stop");
            assert_eq!(named.filter(|line| line.contains("/answer/hang")).count(), 2);
            for call in calls {
                call.gets_cut_off().await;
            }
        },
    );
}

#[test]
fn a_second_signal_drops_every_stream_of_a_connection_before_any_release() {
    let applies = |column: &Column| column.http2 && !column.is_grpc();
    row_where(applies, async |column| {
        let mut service = column.start(&[]).await;
        let Client::Http2(client) = service.connect().await else { unreachable!() };
        let _streams = [(); 3].map(|()| client.get("/answer/hang"));
        service.wait_for_lines("request begins", 3).await;

        service.close().await;
        service.signal_again(Signal::SIGINT).await;
        let dropped = "request dropped\n";
        service.stops_cleanly_after(&[dropped, dropped, dropped, "cache.release begins"]).await;
    });
}

#[test]
fn clients_that_stop_reading_or_sending_are_cut_off() {
    let applies = |column: &Column| !column.http2 && column.flavor == "multi_thread";
    row_with_examples(
        |column| column.is_http() && applies(column),
        async |column| {
            let mut service = column.start(&[SHORT_STOP]).await;
            let mut reader = Http1::over(service.stream().await);
            reader.send_get("/answer/large").await.unwrap();
            assert_eq!(reader.head().await.unwrap().status, 200);
            let mut sender = Http1::over(service.stream().await);
            sender
                .send("POST /echo HTTP/1.1\r\nhost: test\r\ncontent-length: 9\r\n\r\nha")
                .await
                .unwrap();

            service.terminate();
            service.stops_cleanly_after(&["request dropped during the stop", "/echo"]).await;
        },
    );
}

#[test]
fn a_handler_that_blocks_its_thread_cannot_hold_the_process() {
    row_with_examples(
        |_| true,
        async |column| {
            let mut service = column.start(&[SHORT_STOP]).await;
            let _call = service.begin("/answer/block").await;
            service.wait_for("request blocks").await;

            service.terminate();
            let exit = service.exit().await;
            exit.code(1).never_said("db.release begins");
            if column.flavor == "current_thread" && column.framework != "actix" {
                exit.reported(&["exiting 4s after the stop began", "blocks the runtime's threads"]);
            } else {
                exit.logged(&["cache.release ends", "telemetry.release ends"]);
                exit.reported(&["db (hold)", "blocking a thread", "db (release)", "still in use"]);
            }
        },
    );
}

#[test]
fn a_blocking_task_that_never_returns_cannot_hold_the_process() {
    let plain = |column: &Column| !column.tls;
    row_with_examples(plain, async |column| {
        let mut service = column.start(&[SHORT_STOP]).await;
        service.begin("/answer/spawn_blocking").await.succeeds().await;
        service.begin("/answer/detach_blocking").await.succeeds().await;
        service.wait_for_lines("work blocks", 2).await;

        service.terminate();
        let exit = service.exit().await;
        exit.code(1).logged(&["cache.release ends"]).never_said("db.release begins");
        exit.reported(&["db (spawn): the work spawned at", "handlers.rs", "db (release)"]);
    });
}
