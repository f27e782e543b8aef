//! A server with several addresses, as `localhost` has on most machines.

use std::future::pending;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use axum::Router;
use lifespan::{Error, Servers};
use lifespan_tests::client::{Http1, get};
use lifespan_tests::soon;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::in_process::App;
use crate::table::refused;

/// An address that is kept for documentation, so that no machine has it.
const ABSENT: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1);

fn both(port: u16) -> [SocketAddr; 2] {
    [(Ipv6Addr::LOCALHOST, port).into(), (Ipv4Addr::LOCALHOST, port).into()]
}

fn axum(addresses: &[SocketAddr]) -> lifespan::axum::Server<App> {
    lifespan::axum::Server::new(addresses, Router::new())
}

/// It stops when the sender is dropped.
fn run(
    server: impl Servers<App> + Send + 'static,
) -> (oneshot::Sender<()>, JoinHandle<Result<(), Error>>) {
    let (stop, stopped) = oneshot::channel();
    (
        stop,
        tokio::spawn(App::builder().stop_on(async { stopped.await.unwrap_or(()) }).serve(server)),
    )
}

macro_rules! start {
    ($server:expr) => {{
        let (tell, address) = oneshot::channel();
        let (stop, run) = run($server.on_listen(|address| tell.send(address).unwrap()));
        (soon("the server to listen", address).await.unwrap().port(), stop, run)
    }};
}

#[tokio::test]
async fn each_is_served_on_one_port_and_closed_at_the_stop() {
    let started = [
        start!(axum(&both(0))),
        start!(lifespan::actix::Server::new(both(0), actix_web::App::new)),
        start!(lifespan::tonic::Server::new(both(0), |_| Router::new())),
    ];
    for (port, stop, run) in started {
        for address in both(port) {
            assert_eq!(get(address, "/").await.unwrap().status, 404);
        }
        drop(stop);
        soon("the stop", run).await.unwrap().unwrap();
        for address in both(port) {
            refused(address).await;
        }
    }
}

#[tokio::test]
async fn one_that_the_machine_lacks_or_that_is_given_twice_is_left_out() {
    let [_, ipv4] = both(0);
    let (port, _stop, _) = start!(axum(&[(ABSENT, 0).into(), ipv4, ipv4]));
    assert_eq!(get(both(port)[1], "/").await.unwrap().status, 404);
}

#[tokio::test]
async fn both_wildcards_can_be_given() {
    let wildcards = [(Ipv6Addr::UNSPECIFIED, 0).into(), (Ipv4Addr::UNSPECIFIED, 0).into()];
    let (port, _stop, _) = start!(axum(&wildcards));
    for address in both(port) {
        assert_eq!(get(address, "/").await.unwrap().status, 404);
    }
}

#[tokio::test]
async fn the_start_fails_if_one_is_in_use_or_none_can_be_bound() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let in_use = both(taken.local_addr().unwrap().port());
    let named = format!("{}: Address already in use", taken.local_addr().unwrap());
    let cases: [(&[SocketAddr], _); _] =
        [(&in_use, &*named), (&[(ABSENT, 0).into()], "2001:db8::1"), (&[], "no address")];
    for (addresses, named) in cases {
        let run = App::builder().stop_on(pending::<()>()).serve(axum(addresses));
        let error = format!("{:?}", soon("the failure", run).await.unwrap_err());
        assert!(error.contains(named), "{error}");
    }
}

#[tokio::test]
async fn they_share_one_cap_and_the_stop_answers_every_backlog() {
    let (port, stop, run) = start!(axum(&both(0)).max_connections(1));
    let mut first = Http1::connect(both(port)[0]).await.unwrap();
    first.get("/").await.unwrap();
    get(both(port)[1], "/").await.unwrap();
    assert_eq!(first.closed().await, b"");

    // This client has the only seat for a second, so the others are still waiting at the stop.
    let _silent = Http1::connect(both(port)[0]).await.unwrap();
    let mut waiting = Vec::new();
    for address in both(port).repeat(3) {
        let mut client = Http1::connect(address).await.unwrap();
        client.send_get("/").await.unwrap();
        waiting.push(client);
    }
    drop(stop);
    for mut client in waiting {
        assert_eq!(client.response().await.unwrap().status, 404);
    }
    soon("the stop", run).await.unwrap().unwrap();
}
