//! A Unix socket's file is the server's to make and to remove, and nothing else is.

use std::fs;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use axum::Router;
use axum::extract::ConnectInfo;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{Address, Peer};
use lifespan_tests::client::{Http1, Http2};
use tempfile::TempDir;
use tokio::net::UnixStream;

use crate::app::{ANY_PORT, Served, router};
use crate::grpc_service::{raw_call, service};

fn place() -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("notes.sock");
    (directory, path)
}

/// The TCP server after it tells when both are bound.
async fn start_server(server: impl lifespan::Servers<crate::app::App> + Send + 'static) -> Served {
    Served::start(|l| (server, Server::new(ANY_PORT, router()).on_listen(l.tell()))).await
}

async fn start(address: impl Into<Address>) -> Served {
    start_server(Server::new(address, router())).await
}

async fn body_at(path: &Path) -> String {
    Http1::over(UnixStream::connect(path).await.unwrap()).get("/").await.unwrap().body
}

#[tokio::test]
async fn the_file_is_there_while_the_server_listens() {
    let (_directory, path) = place();
    let text = format!(" unix:{} ", path.display());
    for address in [Address::from(&*path), path.clone().into(), text.into()] {
        let served = start(address).await;
        assert_eq!(body_at(&path).await, "notes");
        served.stop().await;
        assert!(!path.exists());
    }
}

#[tokio::test]
async fn the_file_of_a_server_that_crashed_is_replaced() {
    let (_directory, path) = place();
    drop(UnixListener::bind(&path).unwrap());
    let served = start(&*path).await;
    assert_eq!(body_at(&path).await, "notes");
    served.stop().await;
}

#[tokio::test]
async fn a_socket_in_use_is_left_alone() {
    let (_directory, path) = place();
    let served = start(&*path).await;
    let (report, _) = start(&*path).await.failure().await;
    assert!(report.contains("notes.sock") && report.contains("in use"), "{report}");
    assert_eq!(body_at(&path).await, "notes");
    served.stop().await;
}

#[tokio::test]
async fn a_file_that_is_no_socket_is_left_alone() {
    let (_directory, path) = place();
    fs::write(&path, "precious").unwrap();
    let (report, _) = start(&*path).await.failure().await;
    assert!(report.contains("notes.sock") && report.contains("not a socket"), "{report}");
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
}

#[tokio::test]
async fn a_successors_file_is_left_alone() {
    let (_directory, path) = place();
    let first = start(&*path).await;
    fs::remove_file(&path).unwrap();
    let served = start(&*path).await;
    first.stop().await;
    assert_eq!(body_at(&path).await, "notes");
    served.stop().await;
}

#[tokio::test]
async fn the_file_is_removed_when_a_later_server_cannot_bind() {
    let (_directory, path) = place();
    let servers = (Server::new(&*path, router()), Server::new("no port", router()));
    let (report, _) = start_server(servers).await.failure().await;
    assert!(report.contains("no port"), "{report}");
    assert!(!path.exists());
}

#[tokio::test]
async fn the_file_of_a_listener_that_the_user_bound_stays() {
    let binds: [fn(&Path) -> Address; 2] = [
        |path| UnixListener::bind(path).unwrap().into(),
        |path| tokio::net::UnixListener::bind(path).unwrap().into(),
    ];
    for bind in binds {
        let (_directory, path) = place();
        let served = start(bind(&path)).await;
        assert_eq!(body_at(&path).await, "notes");
        served.stop().await;
        assert!(path.exists());
    }
}

#[tokio::test]
async fn a_handler_learns_the_peers_process() {
    let (_directory, path) = place();
    let show = async |peer: ConnectInfo<Peer>| {
        format!("{:?} {:?}", peer.credentials().unwrap().pid(), peer.remote_addr())
    };
    let service = Router::new().route("/", get(show)).into_make_service_with_connect_info::<Peer>();
    let served = start_server(Server::with(&*path, |_| service)).await;
    assert_eq!(body_at(&path).await, format!("Some({}) None", std::process::id()));
    served.stop().await;
}

#[tokio::test]
async fn grpc_is_served_without_addresses() {
    let (_directory, path) = place();
    let served = start_server(lifespan::tonic::Server::new(&*path, service)).await;
    let client = Http2::over(UnixStream::connect(&path).await.unwrap()).await.unwrap();
    assert!(client.send(raw_call("Add", "ends")).await.unwrap().body.ends_with("None None"));
    served.stop().await;
}
