//! A per-request field is released before the response, with the request's outcome.

use std::future::pending;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::error::ErrorForbidden;
use actix_web::http::StatusCode;
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, get};
use actix_web::{App, HttpResponse};
use lifespan::actix::Server;
use lifespan::{Outcome, lifespan};
use lifespan_tests::client::{Frames, Http1, Http2, tcp};

use crate::support::{ANY_PORT, Events, SHORT, Served, serve};

#[lifespan]
struct Ledger {
    #[input]
    events: Events,

    #[resource(acquire = events.on_drop("released"))]
    _last: crate::support::OnDrop,

    #[per_request(acquire = Vec::new(), release = finish(events, tx, outcome)?)]
    tx: Vec<&'static str>,

    #[per_request(acquire = format!(
        "{} {} {:?} {:?}",
        request.method,
        request.uri,
        request.version,
        Vec::from_iter(request.headers.get_all("tag")),
    ))]
    head: String,
}

fn finish(events: &Events, tx: Vec<&str>, outcome: Outcome) -> anyhow::Result<()> {
    events.note(format!("{tx:?} {outcome:?}"));
    anyhow::ensure!(!tx.contains(&"conflict"), "cannot commit");
    Ok(())
}

async fn write(mut tx: ledger::Tx<'_>, status: web::Path<u16>) -> HttpResponse {
    tx.push("handler");
    HttpResponse::new(StatusCode::from_u16(*status).unwrap())
}

async fn conflict(mut tx: ledger::Tx<'_>) -> &'static str {
    tx.push("conflict");
    "saved"
}

async fn panic(_tx: ledger::Tx<'_>) -> String {
    panic!("a handler's bug")
}

async fn hang(_tx: ledger::Tx<'_>, events: ledger::Events<'_>) -> String {
    events.note("hanging");
    pending().await
}

async fn twice(_one: ledger::Tx<'_>, _two: ledger::Tx<'_>) -> &'static str {
    "two"
}

async fn head(head: ledger::Head<'_>) -> String {
    head.clone()
}

async fn audit(
    mut tx: ledger::Tx<'_>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    tx.push("middleware");
    drop(tx);
    if request.path().ends_with("forbidden") {
        return Err(ErrorForbidden("no"));
    }
    next.call(request).await
}

async fn ledger() -> (Served, Events) {
    let app = || {
        App::new()
            .route("/write/{status}", get().to(write))
            .route("/conflict", get().to(conflict))
            .route("/panic", get().to(panic))
            .route("/hang", get().to(hang))
            .route("/twice", get().to(twice))
            .route("/head", web::put().to(head))
            .service(
                web::scope("/audited").wrap(from_fn(audit)).route("/{status}", get().to(write)),
            )
    };
    let events = Events::default();
    let builder = Ledger::builder(events.clone()).stop_timeout(SHORT);
    (serve(builder, Server::new(ANY_PORT, app)).await, events)
}

#[tokio::test]
async fn it_is_released_with_the_status_before_the_client_hears_it() {
    for status in [201, 303, 409] {
        let (served, events) = ledger().await;
        assert_eq!(served.get(&format!("/write/{status}")).await.status, status);
        assert_eq!(events.all(), [format!(r#"["handler"] Status({status})"#)]);
    }
}

#[tokio::test]
async fn a_failed_release_turns_success_into_a_500() {
    let (served, _) = ledger().await;
    assert_eq!(served.text("/conflict").await, (500, String::new()));
    served.stop().await.unwrap();
}

#[tokio::test]
async fn a_panic_is_its_outcome() {
    let (served, events) = ledger().await;
    assert_eq!(served.get("/panic").await.status, 500);
    assert_eq!(events.all(), ["[] Panicked"]);
}

#[tokio::test]
async fn a_client_that_leaves_cancels_it_on_http1() {
    let (served, events) = ledger().await;
    let mut client = Http1::connect(served.address).await.unwrap();
    client.send_get("/hang").await.unwrap();
    events.wait_for("hanging").await;
    drop(client);
    events.wait_for("[] Cancelled").await;
}

#[tokio::test]
async fn a_client_that_leaves_cancels_it_on_http2() {
    let (served, events) = ledger().await;
    let mut client = Frames::over(tcp(served.address).await.unwrap()).await.unwrap();
    let head = Frames::header_block(&[(":method", "GET"), (":scheme", "http"), (":path", "/hang")]);
    client.send(Frames::HEADERS, Frames::END_HEADERS | Frames::END_STREAM, 1, &head).await.unwrap();
    events.wait_for("hanging").await;
    drop(client);
    events.wait_for("[] Cancelled").await;
}

#[tokio::test]
async fn a_client_that_resets_its_http2_stream_cancels_it_and_keeps_its_connection() {
    for body in ["", "a body that the handler does not read"] {
        let (served, events) = ledger().await;
        let client = Http2::connect(served.address).await.unwrap();
        let response =
            client.send(hyper::Request::get("http://test/hang").body(body.into()).unwrap());
        events.wait_for("hanging").await;
        drop(response);
        events.wait_for("[] Cancelled").await;
        assert_eq!(client.get("/write/200").await.unwrap().status, 200);
    }
}

#[tokio::test]
async fn a_request_dropped_at_the_deadline_is_cancelled_before_any_field_is_released() {
    let (served, events) = ledger().await;
    let mut client = Http1::connect(served.address).await.unwrap();
    client.send_get("/hang").await.unwrap();
    events.wait_for("hanging").await;
    served.stop().await.unwrap();
    assert_eq!(events.all(), ["hanging", "[] Cancelled", "released"]);
}

#[tokio::test]
async fn a_middleware_and_the_handler_share_one() {
    let (served, events) = ledger().await;
    assert_eq!(served.get("/audited/200").await.status, 200);
    assert_eq!(events.all(), [r#"["middleware", "handler"] Status(200)"#]);
}

#[tokio::test]
async fn a_middlewares_error_counts_with_its_status() {
    let (served, events) = ledger().await;
    assert_eq!(served.text("/audited/forbidden").await, (403, "no".into()));
    assert_eq!(events.all(), [r#"["middleware"] Status(403)"#]);
}

#[tokio::test]
async fn asking_twice_at_once_is_a_500_and_no_deadlock() {
    let (served, events) = ledger().await;
    assert_eq!(served.get("/twice").await.status, 500);
    assert_eq!(events.all(), ["[] Status(500)"]);
}

#[tokio::test]
async fn its_acquire_sees_the_requests_head() {
    let (served, _) = ledger().await;
    let mut client = Http1::connect(served.address).await.unwrap();
    client
        .send("PUT /head?a=%20b HTTP/1.1\r\nhost: test\r\ntag: x\r\ntag: y\r\n\r\n")
        .await
        .unwrap();
    assert_eq!(client.response().await.unwrap().body, r#"PUT /head?a=%20b HTTP/1.1 ["x", "y"]"#);
}
