//! A layer is built once, so that what it counts or caches outlives a request.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::response::Response;
use axum::routing::get;
use axum::{Router, ServiceExt};
use futures_util::future::join_all;
use lifespan::axum::Server;
use lifespan::{Peer, lifespan, testing};
use lifespan_tests::client;
use tonic::service::Routes;
use tower::layer::layer_fn;
use tower::limit::ConcurrencyLimitLayer;
use tower::util::MapResponse;
use tower::{ServiceBuilder, service_fn};

use crate::app::{ANY_PORT, App, Served};

/// A layer that numbers the responses that pass through it.
macro_rules! numbering {
    () => {
        layer_fn(|inner| {
            let count = Arc::new(AtomicUsize::new(0));
            MapResponse::new(inner, move |_: Response| {
                Response::new(axum::body::Body::from(count.fetch_add(1, SeqCst).to_string()))
            })
        })
    };
}

fn numbered() -> Router {
    Router::new().route("/", get("")).layer(numbering!())
}

async fn numbers_of_two_connections(served: Served) -> [String; 2] {
    let next = async || client::get(served.address(), "/").await.unwrap().body;
    let numbers = [next().await, next().await];
    served.stop().await;
    numbers
}

#[tokio::test]
async fn a_concurrency_limit_holds_across_connections() {
    static NOW: AtomicUsize = AtomicUsize::new(0);
    async fn count_others() -> String {
        let others = NOW.fetch_add(1, SeqCst);
        tokio::time::sleep(Duration::from_millis(20)).await;
        NOW.fetch_sub(1, SeqCst);
        others.to_string()
    }
    let router = Router::new().route("/", get(count_others)).layer(ConcurrencyLimitLayer::new(1));
    let served = Served::start(|l| Server::with(ANY_PORT, |_| router).on_listen(l.tell())).await;
    for response in join_all((0..8).map(|_| client::get(served.address(), "/"))).await {
        assert_eq!(response.unwrap().body, "0");
    }
    served.stop().await;
}

#[tokio::test]
async fn every_form_of_an_axum_service_keeps_its_layers() {
    type Request = axum::extract::Request;
    let wrapped =
        |_| ServiceBuilder::new().concurrency_limit(9).service(numbered().with_state::<()>(()));
    let servers: [(_, Server<App>); 7] = [
        ("router", Server::with(ANY_PORT, |_| numbered())),
        ("async", Server::with_async(async |_| Ok((ANY_PORT, numbered())))),
        ("method router", Server::with(ANY_PORT, |_| get("").layer::<_, Infallible>(numbering!()))),
        ("routes", Server::with(ANY_PORT, |_| Routes::from(numbered()))),
        ("made", Server::with(ANY_PORT, |_| numbered().into_make_service())),
        ("trait", Server::with(ANY_PORT, |_| ServiceExt::<Request>::into_make_service(numbered()))),
        ("wrapped", Server::with(ANY_PORT, wrapped)),
    ];
    for (form, server) in servers {
        let served = Served::start(|l| server.on_listen(l.tell())).await;
        assert_eq!(numbers_of_two_connections(served).await, ["0", "1"], "{form}");
    }
}

#[tokio::test]
async fn a_router_that_is_made_for_a_connection_keeps_its_layers_for_that_long() {
    let make = service_fn(|_: Peer| ready(Ok::<_, Infallible>(numbered())));
    let served = Served::start(|l| Server::with(ANY_PORT, move |_| make).on_listen(l.tell())).await;
    let mut client = client::Http1::connect(served.address()).await.unwrap();
    for number in ["0", "1"] {
        assert_eq!(client.get("/").await.unwrap().body, number);
    }
    served.stop().await;
}

#[tokio::test]
async fn every_form_of_a_grpc_service_keeps_its_layers() {
    use lifespan::tonic::Server;

    let servers: [(_, Server<App>); 3] = [
        ("routes", Server::new(ANY_PORT, |_| Routes::from(numbered()))),
        ("async", Server::with_async(async |_| Ok((ANY_PORT, Routes::from(numbered()))))),
        ("router", Server::new(ANY_PORT, |_| numbered())),
    ];
    for (form, server) in servers {
        let served = Served::start(|l| server.on_listen(l.tell())).await;
        assert_eq!(numbers_of_two_connections(served).await, ["0", "1"], "{form}");
    }
}

#[lifespan]
struct Empty {}

#[tokio::test]
async fn the_test_client_keeps_its_layers() {
    let test = testing::client_with(
        Empty::builder(),
        |_| numbered(),
        async |client, _| [client.get("/").await.text(), client.get("/").await.text()],
    );
    assert_eq!(test.await.unwrap(), ["0", "1"]);
}
