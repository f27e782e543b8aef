//! Ports: taken, shared between servers and processes, and given up.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::time::Duration;

use axum::Router;
use lifespan::Address;
use lifespan::axum::Server;
use lifespan_tests::client::tcp;
use lifespan_tests::process::Process;
use tokio::time::{Instant, sleep};

use crate::in_process::App;
use crate::table::{Column, RELEASES, Service, own_address, refused, row_where, row_with_examples};

#[test]
fn new_clients_are_refused_while_the_stop_waits_for_a_request() {
    row_with_examples(
        |_| true,
        async |column| {
            let mut service = column.start(&[]).await;
            let waiting = service.begin_waiting().await;

            service.close().await;
            // Only a listener that is really closed lets a successor bind.
            lifespan_tests::soon("the port to come free", async {
                while TcpListener::bind(service.address).is_err() {
                    sleep(Duration::from_millis(10)).await;
                }
            })
            .await;

            service.go();
            waiting.succeeds().await;
            service.stops_cleanly_after(&["request ends"]).await;
        },
    );
}

#[test]
fn a_restart_gets_the_same_port_at_once() {
    row_with_examples(Column::is_plain, async |column| {
        let mut service = column.start(&[]).await;
        let mut client = service.connect().await;
        client.hello().await;
        service.terminate();
        service.stops_cleanly_after(&[]).await;

        let mut command = column.command();
        command.arg(column.server(service.address));
        column.launch(command).await.connect().await.hello().await;
    });
}

#[test]
fn a_taken_port_releases_everything_and_fails_the_start() {
    let plain = |column: &Column| !column.tls;
    row_with_examples(plain, async |column| {
        let taken = TcpListener::bind(own_address()).unwrap();
        let address = taken.local_addr().unwrap();
        let mut command = column.command();
        command.arg(column.server(own_address())).arg(column.server(address));

        let exit = Process::start(command).exit().await;
        exit.code(3).logged(&RELEASES).never_said("listening").never_said("worker.run begins");
        exit.reported(&["failed to start", &format!("cannot listen on \"{address}\""), "in use"]);
    });
}

/// Gives the column's server a listener, as a supervisor would.
async fn start_on(column: Column, listener: &TcpListener, others: &[String]) -> Service {
    let mut command = column.command();
    command.arg(column.server("stdin")).args(others);
    command.stdin(OwnedFd::from(listener.try_clone().unwrap()));
    let mut service = column.launch(command).await;
    service.address = listener.local_addr().unwrap();
    service
}

#[test]
fn a_listener_that_a_supervisor_shares_goes_on_queueing_for_the_successor() {
    row_where(Column::is_plain, async |column| {
        let listener = TcpListener::bind(own_address()).unwrap();
        let mut service = start_on(column, &listener, &[]).await;
        service.connect().await.hello().await;
        service.terminate();
        service.stops_cleanly_after(&[]).await;

        let queued = service.begin("/answer/hello").await;
        let _successor = start_on(column, &listener, &[]).await;
        queued.succeeds().await;
    });
}

/// In the order in which the fixture binds them.
const FRAMEWORKS: [&str; 3] = ["axum", "actix", "tonic"];

fn one_of_each() -> [String; 3] {
    FRAMEWORKS.map(|framework| format!("server={framework}@{}", own_address()))
}

#[test]
fn one_signal_stops_every_server_and_one_teardown_follows() {
    let plain = |column: &Column| !column.tls;
    row_where(plain, async |column| {
        let mut command = column.command();
        command.args(one_of_each());
        let mut service = column.launch(command).await;
        let addresses = service.addresses::<3>().await;
        let ours = FRAMEWORKS.iter().position(|framework| *framework == column.framework);
        service.address = addresses[ours.unwrap()];
        let waiting = service.begin_waiting().await;

        service.terminate();
        for address in addresses {
            refused(address).await;
        }
        service.go();
        waiting.succeeds().await;
        let exit = service.stops_cleanly_after(&["request ends", "cache.release begins"]).await;
        assert_eq!(exit.output.lines_with("release begins").count(), 3);
    });
}

/// Elsewhere, shutting a listener down does not make its `accept` fail.
#[cfg(target_os = "linux")]
#[test]
fn a_server_that_fails_stops_the_others_in_order() {
    let plain = |column: &Column| !column.tls;
    row_where(plain, async |column| {
        let listener = TcpListener::bind(own_address()).unwrap();
        let mut service = start_on(column, &listener, &one_of_each()).await;
        let addresses = service.addresses::<4>().await;
        let waiting = service.begin_waiting().await;

        let socket = std::net::TcpStream::from(OwnedFd::from(listener));
        socket.shutdown(std::net::Shutdown::Both).unwrap();
        for address in addresses {
            refused(address).await;
        }
        service.go();
        waiting.succeeds().await;
        let exit = service.exit().await;
        exit.code(1).logged(&[&["request ends"], &RELEASES[..]].concat());
        exit.reported(&["failed while running", "serve: the socket is not listening"]);
        assert_eq!(exit.output.lines_with("release begins").count(), 3);
    });
}

#[test]
fn no_port_is_bound_before_the_last_step() {
    row_with_examples(Column::is_plain, async |column| {
        let address = TcpListener::bind(own_address()).unwrap().local_addr().unwrap();
        let mut command = column.command();
        command.arg(column.server(address)).arg("cache.acquire=hang");
        let process = Process::start(command);
        process.wait_for("cache.acquire begins").await;
        assert_eq!(tcp(address).await.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    });
}

#[tokio::test(start_paused = true)]
async fn an_idle_server_waits_only_for_handshakes_and_only_on_its_own_port() {
    let given = TcpListener::bind(own_address()).unwrap();
    let handshakes = if cfg!(target_os = "linux") { 5 } else { 0 };
    for (address, wait) in [(Address::from(given), 0), (own_address().into(), handshakes)] {
        let began = Instant::now();
        let builder = App::builder().stop_on(sleep(Duration::from_secs(1)));
        builder.serve(Server::new(address, Router::new())).await.unwrap();
        assert_eq!(began.elapsed().as_millis(), 1000 + wait);
    }
}
