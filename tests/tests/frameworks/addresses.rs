//! Every way to say where a TCP server listens.

use std::net::{Ipv4Addr, SocketAddr};

use lifespan::Address;
use lifespan::axum::Server;
use lifespan_tests::client::{Http1, get};

use crate::app::{ANY_PORT, Served, router};

async fn start(address: impl Into<Address>) -> Served {
    Served::start(|listeners| Server::new(address, router()).on_listen(listeners.tell())).await
}

#[tokio::test]
async fn port_zero_gets_a_port_in_every_spelling() {
    let spellings: [Address; _] = [
        "127.0.0.1:0".into(),
        " localhost:0\n".into(),
        String::from("127.0.0.1:0").into(),
        ("localhost", 0).into(),
        ([127, 0, 0, 1], 0).into(),
        (Ipv4Addr::LOCALHOST, 0).into(),
        SocketAddr::from(([127, 0, 0, 1], 0)).into(),
    ];
    for address in spellings {
        let served = start(address).await;
        assert_eq!(get(served.address(), "/").await.unwrap().body, "notes");
        served.stop().await;
    }
}

#[tokio::test]
async fn a_blocking_std_listener_is_served_with_the_client_that_already_waits() {
    let listener = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let address = listener.local_addr().unwrap();
    let mut early = Http1::connect(address).await.unwrap();
    early.send_get("/").await.unwrap();

    let served = start(listener).await;
    assert_eq!(served.address(), address);
    assert_eq!(early.response().await.unwrap().body, "notes");
    served.close_listeners().await;
    served.stop().await;
}

#[tokio::test]
async fn a_tokio_listener_is_served() {
    let listener = tokio::net::TcpListener::bind(ANY_PORT).await.unwrap();
    let address = listener.local_addr().unwrap();
    let served = start(listener).await;
    assert_eq!(get(address, "/").await.unwrap().body, "notes");
    served.close_listeners().await;
    served.stop().await;
}

#[tokio::test]
async fn a_bad_address_fails_the_start_and_is_named() {
    let taken = std::net::TcpListener::bind(ANY_PORT).unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for address in ["127.0.0.1", "127.0.0.1:70000", "", &taken] {
        let (report, story) = start(address).await.failure().await;
        assert!(report.contains(&format!("cannot listen on {address:?}")), "{report}");
        assert_eq!(story, ["db released"]);
    }
}

#[tokio::test]
async fn an_address_in_another_tools_form_is_told_what_to_write() {
    for address in [":3000", "3000", "http://127.0.0.1:3000", "127.0.0.1"] {
        let (report, _) = start(address).await.failure().await;
        assert!(report.contains("write host:port"), "{report}");
    }
}
