//! `PerRequestLayer`, for people who bring their own server.

use std::future::pending;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::get;
use futures_util::FutureExt;
use lifespan::axum::PerRequestLayer;
use lifespan::{BoxError, Handle, Link, Running, lifespan};
use lifespan_tests::Events;
use lifespan_tests::client::{self, Http1};
use tokio::net::TcpListener;
use tower::limit::ConcurrencyLimit;
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::fetch;

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[resource(acquire = events.clone(), release = pool.push("pool released"))]
    pool: Events,
    #[per_request(acquire = pool.push("begin"), release = pool.push(format!("{outcome:?}")))]
    unit: (),
}

async fn start(events: &Events) -> (Running<App>, Router) {
    let running = App::builder(events.clone()).start().await.unwrap();
    let link: Link<App> = Handle::link(&running.handle());
    let router = Router::new()
        .route("/", get(async |_: app::Unit<'_>| ()))
        .route("/stall", get(async |_unit: app::Unit<'_>| pending::<()>().await));
    (running, router.with_state(link))
}

#[tokio::test]
async fn axums_own_server_releases_on_a_response_and_on_a_disconnect() {
    let events = Events::default();
    let (running, router) = start(&events).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server = tokio::spawn(axum::serve(listener, router.layer(PerRequestLayer)).into_future());

    assert_eq!(client::get(address, "/").await.unwrap().status, 200);
    assert_eq!(events.take(), ["begin", "Status(200)"]);

    let mut client = Http1::connect(address).await.unwrap();
    client.send_get("/stall").await.unwrap();
    events.wait_for("begin").await;
    // The stop does not know this server, and yet waits for its request.
    Handle::request_stop(&running.handle());
    drop(client);
    running.shutdown().await.unwrap();
    assert_eq!(events.take(), ["begin", "Cancelled", "pool released"]);
    server.abort();
}

#[tokio::test]
async fn without_the_layer_the_answer_says_what_is_missing() {
    let events = Events::default();
    let (running, router) = start(&events).await;
    let missing = "a per-request resource needs a lifespan server, or its per-request layer";
    assert_eq!(fetch(&router, "/").await, (500, missing.into()));
    running.shutdown().await.unwrap();
    assert_eq!(events.take(), ["pool released"]);
}

#[tokio::test]
async fn of_two_layers_the_outer_one_releases() {
    async fn forbid(request: Request, next: Next) -> StatusCode {
        next.run(request).await;
        StatusCode::FORBIDDEN
    }

    let events = Events::default();
    let (running, router) = start(&events).await;
    let router = router.layer(PerRequestLayer).layer(from_fn(forbid)).layer(PerRequestLayer);
    assert_eq!(fetch(&router, "/").await.0, 403);
    assert_eq!(events.take(), ["begin", "Status(403)"]);
    running.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_service_error_is_no_success() {
    let events = Events::default();
    let (running, router) = start(&events).await;
    let failing = ServiceExt::<Request>::map_result(router, |Ok(response)| {
        if response.status().is_success() { Err(BoxError::from("lost")) } else { Ok(response) }
    });
    let result = PerRequestLayer.layer(failing).oneshot(<Request>::default()).await;
    assert_eq!(result.unwrap_err().to_string(), "lost");
    assert_eq!(events.take(), ["begin", "Status(500)"]);
    running.shutdown().await.unwrap();
}

#[tokio::test]
async fn the_layer_passes_back_pressure_on() {
    let stalled = service_fn(|_: Request| pending::<Result<Response, BoxError>>());
    let mut service = PerRequestLayer.layer(ConcurrencyLimit::new(stalled, 1));
    let _first =
        ServiceExt::<Request>::ready(&mut service).await.unwrap().call(<Request>::default());
    assert!(ServiceExt::<Request>::ready(&mut service).now_or_never().is_none());
}
