//! TLS: negotiation, clients' certificates, and handshakes that stall.

use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::routing::get;
use lifespan::Peer;
use lifespan::axum::Server;
use lifespan_tests::client::{self, Http1, Http2, tcp};
use lifespan_tests::soon;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::{ClientConfig, ServerConfig};

use crate::app::{ANY_PORT, Served, router};
use crate::certificates::{Authority, handshake};
use crate::grpc_service::{self, raw_call};

/// The header of a handshake record, without the record.
const HALF_A_HELLO: &[u8] = &[22, 3, 1, 0, 200];

async fn start(config: ServerConfig) -> Served {
    Served::start(|l| Server::new(ANY_PORT, router()).tls(config).on_listen(l.tell())).await
}

async fn connect(served: &Served, config: ClientConfig) -> TlsStream<TcpStream> {
    handshake(config, tcp(served.address()).await.unwrap()).await.unwrap()
}

fn protocol(stream: &TlsStream<TcpStream>) -> Option<&str> {
    stream.get_ref().1.alpn_protocol().map(|name| str::from_utf8(name).unwrap())
}

#[tokio::test]
async fn alpn_prefers_http2_and_falls_back_to_http1() {
    let authority = Authority::new();
    let served = start(authority.server()).await;

    let stream = connect(&served, authority.client(&["http/1.1", "h2"])).await;
    assert_eq!(protocol(&stream), Some("h2"));
    assert_eq!(Http2::over(stream).await.unwrap().get("/").await.unwrap().body, "notes");

    for offered in [&["http/1.1"][..], &[]] {
        let stream = connect(&served, authority.client(offered)).await;
        assert_eq!(protocol(&stream), offered.first().copied());
        assert_eq!(Http1::over(stream).get("/").await.unwrap().body, "notes");
    }
    served.stop().await;
}

#[tokio::test]
async fn the_configurations_own_protocols_are_kept() {
    let authority = Authority::new();
    let mut config = authority.server();
    config.alpn_protocols = vec![b"http/1.1".into()];
    let served = start(config).await;
    let stream = connect(&served, authority.client(&["h2", "http/1.1"])).await;
    assert_eq!(protocol(&stream), Some("http/1.1"));
    drop(stream);
    served.stop().await;
}

#[tokio::test]
async fn http_is_offered_beside_the_configurations_own_protocols() {
    let authority = Authority::new();
    let mut config = authority.server();
    config.alpn_protocols = vec![b"acme-tls/1".into()];
    let served = start(config).await;
    for offered in ["acme-tls/1", "h2", "http/1.1"] {
        assert_eq!(protocol(&connect(&served, authority.client(&[offered])).await), Some(offered));
    }
    served.stop().await;
}

#[tokio::test]
async fn a_version_that_is_not_served_is_not_offered() {
    let authority = Authority::new();
    let server = Server::new(ANY_PORT, Router::new()).tls(authority.server()).http1_only();
    let served = Served::start(|listeners| server.on_listen(listeners.tell())).await;
    let stream = connect(&served, authority.client(&["h2", "http/1.1"])).await;
    assert_eq!(protocol(&stream), Some("http/1.1"));
    drop(stream);
    served.stop().await;
}

#[tokio::test]
async fn a_failed_handshake_ends_only_its_connection() {
    let authority = Authority::new();
    let served = start(authority.server()).await;
    client::get(served.address(), "/").await.expect_err("plain HTTP is not served");
    let stranger = Authority::new().client(&[]);
    handshake(stranger, tcp(served.address()).await.unwrap()).await.unwrap_err();

    let stream = connect(&served, authority.client(&[])).await;
    assert_eq!(Http1::over(stream).get("/").await.unwrap().body, "notes");
    served.stop().await;
}

#[tokio::test]
async fn a_handler_sees_the_clients_certificate_and_a_client_without_one_is_refused() {
    let authority = Authority::new();
    let show = async |peer: ConnectInfo<Peer>| format!("{:?}", peer.certificates());
    let service = Router::new().route("/", get(show)).into_make_service_with_connect_info::<Peer>();
    let server = Server::with(ANY_PORT, |_| service).tls(authority.server_that_verifies_clients());
    let served = Served::start(|listeners| server.on_listen(listeners.tell())).await;

    let (known, certificate) = authority.client_with_certificate();
    let seen = Http1::over(connect(&served, known).await).get("/").await.unwrap().body;
    assert_eq!(seen, format!("[{certificate:?}]"));
    Http1::over(connect(&served, authority.client(&[])).await).get("/").await.unwrap_err();
    served.stop().await;
}

#[tokio::test]
async fn grpc_is_served_over_tls() {
    let authority = Authority::new();
    let server = grpc_service::server().tls(authority.server_that_verifies_clients());
    let served = Served::start(|listeners| server.on_listen(listeners.tell())).await;
    let (mut config, _) = authority.client_with_certificate();
    config.alpn_protocols = vec![b"h2".into()];
    let stream = connect(&served, config).await;
    assert_eq!(protocol(&stream), Some("h2"));

    let client = Http2::over(stream).await.unwrap();
    let response = client.send(raw_call("Add", "certificates")).await.unwrap();
    assert_eq!(response.header("grpc-status"), Some("0"));
    assert!(response.body.ends_with('1'), "{response:?}");
    served.stop().await;
}

#[tokio::test]
async fn a_stalled_handshake_delays_nobody_and_is_closed_after_ten_seconds() {
    let authority = Authority::new();
    let served = start(authority.server()).await;
    let began = Instant::now();
    let mut stalled = tcp(served.address()).await.unwrap();
    stalled.write_all(HALF_A_HELLO).await.unwrap();
    drop(connect(&served, authority.client(&[])).await);

    // A paused clock would jump while the socket's close is on its way.
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(10)).await;
    tokio::time::resume();
    assert_eq!(soon("the close", stalled.read(&mut [0])).await.unwrap(), 0);
    assert!(began.elapsed() < Duration::from_secs(30), "that was the limit for a request head");
    served.stop().await;
}

#[tokio::test]
async fn the_stop_gives_a_stalled_handshake_only_a_moment() {
    let served = start(Authority::new().server()).await;
    let began = Instant::now();
    let _silent = tcp(served.address()).await.unwrap();
    let mut stalled = tcp(served.address()).await.unwrap();
    stalled.write_all(HALF_A_HELLO).await.unwrap();
    assert_eq!(served.stop().await, ["db released"]);
    assert!(began.elapsed() < Duration::from_secs(10), "that was the limit for any handshake");
}

#[tokio::test]
async fn a_handshake_that_ends_during_the_stop_gets_its_request_answered() {
    let authority = Authority::new();
    let served = start(authority.server()).await;
    let (config, early) = (authority.client(&[]), tcp(served.address()).await.unwrap());
    served.close_listeners().await;

    let response = Http1::over(handshake(config, early).await.unwrap()).get("/").await.unwrap();
    assert_eq!((&*response.body, response.header("connection")), ("notes", Some("close")));
    served.stop().await;
}

#[tokio::test]
async fn the_stop_closes_an_idle_connection_with_close_notify() {
    let authority = Authority::new();
    let served = start(authority.server()).await;
    let mut stream = connect(&served, authority.client(&[])).await;
    stream.write_all(b"GET / HTTP/1.1\r\nhost: test\r\n\r\n").await.unwrap();
    assert_eq!(stream.read_u8().await.unwrap(), b'H');

    served.stop().await;
    let mut rest = String::new();
    stream.read_to_string(&mut rest).await.expect("an end without close_notify is an error");
    assert!(rest.ends_with("notes"));
}
