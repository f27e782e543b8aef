//! While the service runs, no client and no shortage can wear it out.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use lifespan_tests::client::{Frames, Http1, tcp};
use lifespan_tests::process::command;

use crate::table::{
    Call, Column, SHORT_STOP, Service, assert_done, own_address, row, row_where, row_with_examples,
};

#[test]
fn a_request_head_that_is_never_finished_cannot_hold_a_connection() {
    row(async |column| {
        let service = column.start(&[]).await;
        let mut idle = service.connect().await;
        idle.hello().await;
        let waiting = service.begin_waiting().await;

        let request = column.first_request("/answer/hello");
        let mut beginnings = vec![&request[..0], &request[..10], &request[..request.len() - 20]];
        if column.http2 {
            beginnings.push(Frames::PREFACE);
        }
        let mut stalled = Vec::new();
        for beginning in beginnings {
            stalled.push(Http1::over(service.stream().await));
            stalled.last_mut().unwrap().send(beginning).await.unwrap();
        }
        if column.tls {
            for handshake in [&b""[..], b"\x16\x03\x01\x02"] {
                stalled.push(Http1::connect(service.address).await.unwrap());
                stalled.last_mut().unwrap().send(handshake).await.unwrap();
            }
        }
        tokio::join!(
            join_all(stalled.iter_mut().map(Http1::closed)),
            drip_a_later_head(column, &service),
        );

        // The limit is on heads: not on idle connections, and not on handlers.
        idle.hello().await;
        service.go();
        waiting.succeeds().await;
    });
}

async fn drip_a_later_head(column: Column, service: &Service) {
    if column.http2 {
        return;
    }
    let mut client = Http1::over(service.stream().await);
    assert_done(&client.get("/answer/hello").await.unwrap());
    let began = Instant::now();
    let mut bytes = "GET /answer/hello HTTP/1.1\r\nx-slow: ";
    while client.send(bytes).await.is_ok() {
        assert!(began.elapsed() < lifespan_tests::PATIENCE, "the connection is still open");
        tokio::time::sleep(Duration::from_millis(250)).await;
        bytes = "z";
    }
}

/// Its cap on connections is too high to protect it.
async fn with_64_descriptors(column: Column, arguments: &[&str]) -> Service {
    let fixture = column.command();
    let mut limited = command("sh");
    limited.args(["-c", r#"ulimit -n 64 && exec "$@""#, "sh"]).arg(fixture.get_program());
    limited.args(fixture.get_args()).arg(column.server(own_address())).args(arguments);
    limited.arg("max_connections=1000");
    column.launch(limited).await
}

/// A service with more clients than file descriptors.
async fn out_of_descriptors(column: Column) -> (Service, Vec<tokio::net::TcpStream>) {
    let service = with_64_descriptors(column, &[]).await;
    let crowd = join_all((0..64).map(|_| async { tcp(service.address).await.unwrap() })).await;
    // The examples' servers have no setting for the cap, so they reach that first.
    let is_example = matches!(column.framework, "poem" | "lines");
    service.wait_for(if is_example { "too many connections" } else { "cannot accept" }).await;
    (service, crowd)
}

#[test]
fn running_out_of_file_descriptors_neither_spins_nor_ends_the_service() {
    let plain = |column: &Column| !column.tls;
    row_where(plain, async |column| {
        let (mut service, crowd) = out_of_descriptors(column).await;
        let queued = service.begin("/answer/hello").await;

        #[cfg(target_os = "linux")]
        {
            let before = processor_ticks(service.id());
            tokio::time::sleep(Duration::from_secs(2)).await;
            let used = processor_ticks(service.id()) - before;
            // So few that a loop fails even on a machine where it gets little of a core.
            assert!(used < 4, "it ran for {used} ticks of 10 ms");
        }

        drop(crowd);
        queued.succeeds().await;
        service.terminate();
        let exit = service.stops_cleanly_after(&[]).await;
        assert!(exit.output.lines_with("cannot accept connections").count() < 10);
    });
}

#[cfg(target_os = "linux")]
fn processor_ticks(process: u32) -> u64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

#[test]
fn a_stop_without_file_descriptors_still_answers_the_backlog() {
    row_with_examples(Column::is_plain, async |column| {
        let (mut service, crowd) = out_of_descriptors(column).await;
        let queued = service.begin("/answer/hello").await;
        service.terminate();
        service.wait_for("cause=SIGTERM").await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        drop(crowd);

        queued.succeeds().await;
        service.stops_cleanly_after(&[]).await;
    });
}

/// A service whose descriptors are all held by requests that wait, with more of them queued.
async fn out_of_descriptors_for_long(column: Column, arguments: &[&str]) -> (Service, Vec<Call>) {
    let service = with_64_descriptors(column, arguments).await;
    let calls = join_all((0..64).map(|_| service.begin("/answer/wait"))).await;
    service.wait_for("cannot accept connections").await;
    // On a busy machine the requests follow their connections late, and a stop waits only 1 s.
    service.wait_for_lines("request begins", 32).await;
    (service, calls)
}

#[test]
fn the_backlog_has_the_requests_whole_time() {
    row_where(Column::is_plain, async |column| {
        let (mut service, calls) = out_of_descriptors_for_long(column, &[]).await;
        service.terminate();
        service.wait_for("cause=SIGTERM").await;
        tokio::time::sleep(Duration::from_secs(3)).await;
        service.go();

        join_all(calls.into_iter().map(Call::succeeds)).await;
        service.stops_cleanly_after(&[]).await.never_said("dropped");
    });
}

#[test]
fn a_backlog_that_the_stop_gives_up_on_is_reported() {
    row_where(Column::is_plain, async |column| {
        let (mut service, _calls) = out_of_descriptors_for_long(column, &[SHORT_STOP]).await;
        service.terminate();
        service.stops_cleanly_after(&["queued connections dropped", "Too many open files"]).await;
    });
}
