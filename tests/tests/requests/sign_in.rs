//! `Reject`, `shared` fields, mentions of them, and work after a success.

use std::future::pending;
use std::net::SocketAddr;
use std::time::Duration;

use actix_web::web;
use anyhow::Context;
use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Redirect;
use axum::routing::get;
use lifespan::axum::PerRequestLayer;
use lifespan::{Event, Handle, Link, Reject, Running, lifespan};
use lifespan_tests::Events;
use lifespan_tests::client;
use lifespan_tests::grpc::{Answer, Notes, NotesClient, NotesServer};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use crate::fetch;

const COMMIT: Duration = Duration::from_millis(20);

/// The query is the user's name.
fn sign_in(request: &Parts) -> anyhow::Result<String> {
    let refusal = Reject::status(401).header("www-authenticate", "Bearer").body("who?");
    match request.uri.query() {
        None => Err(refusal)?,
        Some("wrapped") => Err(refusal).context("while signing in"),
        Some("expired") => Err(Reject::redirect("/login"))?,
        Some("invalid") => Err(Reject::redirect("/a\r\nb"))?,
        Some("down") => anyhow::bail!("the directory is down"),
        Some(name) => Ok(name.to_owned()),
    }
}

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[per_request(
        acquire = { let user = sign_in(request)?; events.push(format!("+{user}")); user },
        release = events.push(format!("-{user}")),
        shared,
    )]
    user: String,
    #[per_request(acquire = format!("{user} at {}", request.uri.path()), shared)]
    visit: String,
    #[per_request(acquire = vec![visit.clone()], release = events.push(format!("{audit:?} by {user}")))]
    audit: Vec<String>,
    #[per_request(acquire = { sleep(100 * COMMIT).await; user.len() }, release = events.push("-slow"))]
    slow: usize,
    #[per_request(
        acquire = false,
        release = {
            sleep(COMMIT).await;
            events.push(format!("{outcome:?}"));
            if conflicts { Err("conflict")? }
        },
    )]
    conflicts: bool,
}

async fn name(_: app::Conflicts<'_>, user: app::User<'_>) -> String {
    user.clone()
}

async fn anyone(_: app::Conflicts<'_>, user: Option<app::User<'_>>) -> Redirect {
    Redirect::to(&format!("/{}", user.as_deref().map_or("guest", String::as_str)))
}

async fn order(
    mut tx: app::Conflicts<'_>,
    events: app::Events<'_>,
    how: Path<String>,
) -> StatusCode {
    Handle::spawn_after(&events, &tx, async |events| {
        sleep(100 * COMMIT).await;
        events.push("mailed");
    });
    match how.as_str() {
        "refuse" => return StatusCode::CONFLICT,
        "conflict" => *tx = true,
        "hang" => pending().await,
        _ => {}
    }
    StatusCode::OK
}

async fn hold_user(user: app::User<'_>, request: Request, next: Next) -> axum::response::Response {
    let response = next.run(request).await;
    drop(user);
    response
}

fn router(link: Link<App>) -> Router {
    Router::new()
        .route("/all", get(async |user: app::User<'_>, _: app::Audit<'_>| user.clone()))
        .layer(from_fn_with_state(link, hold_user))
        .route("/audit", get(async |_: app::Audit<'_>| ()))
        .route("/slow", get(async |_: app::Conflicts<'_>, _: app::Slow<'_>| ()))
        .route("/name", get(name).post(name))
        .route("/anyone", get(anyone))
        .route("/order/{how}", get(order))
        .with_state(link)
}

fn builder(events: &Events) -> AppBuilder {
    let failures = events.clone();
    App::builder(events.clone()).on_event(move |event| {
        if matches!(event, Event::RequestFailed { .. }) {
            failures.push("logged");
        }
    })
}

async fn start() -> (Running<App>, Router, Events) {
    let events = Events::default();
    let running = builder(&events).start().await.unwrap();
    let router = router(Handle::link(&running.handle())).layer(PerRequestLayer);
    (running, router, events)
}

async fn assert_rejects(address: SocketAddr, events: &Events) {
    for path in ["/name", "/name?wrapped"] {
        let response = client::get(address, path).await.unwrap();
        assert_eq!((response.status, response.body.as_str()), (401, "who?"));
        assert_eq!(response.header("www-authenticate"), Some("Bearer"));
        events.wait_for("Rejected(401)").await;
        assert_eq!(events.take(), ["Rejected(401)"]);
    }
    for (query, status, location, story) in [
        ("expired", 303, Some("/login"), &["Rejected(303)"][..]),
        ("invalid", 500, None, &["Rejected(500)"]),
        ("down", 500, None, &["logged", "Status(500)"]),
        ("ada", 200, None, &["+ada", "Status(200)", "-ada"]),
    ] {
        let response = client::get(address, &format!("/name?{query}")).await.unwrap();
        assert_eq!((response.status, response.header("location")), (status, location));
        events.wait_for(story[story.len() - 1]).await;
        assert_eq!(events.take(), story);
    }
}

#[tokio::test]
async fn a_reject_is_the_response_and_no_success_on_axum_and_actix() {
    let events = Events::default();
    let [(axum_bound, axum), (actix_bound, actix)] = [oneshot::channel(), oneshot::channel()];
    let actix_app = || actix_web::App::new().route("/name", web::get().to(name));
    let servers = (
        lifespan::axum::Server::with("127.0.0.1:0", router)
            .on_listen(|at| axum_bound.send(at).unwrap()),
        lifespan::actix::Server::new("127.0.0.1:0", actix_app)
            .on_listen(|at| actix_bound.send(at).unwrap()),
    );
    let _service = tokio::spawn(builder(&events).stop_on(pending::<()>()).serve(servers));
    assert_rejects(axum.await.unwrap(), &events).await;
    assert_rejects(actix.await.unwrap(), &events).await;
}

#[tokio::test]
async fn a_reject_is_a_grpc_status() {
    struct Service(Link<App>);

    #[tonic::async_trait]
    impl Notes for Service {
        async fn add(&self, request: tonic::Request<String>) -> Answer<String> {
            let _tx = self.0.per_request::<app::Conflicts>(&request).await?;
            Ok(self.0.per_request::<app::Visit>(&request).await?.clone().into())
        }
    }

    let (events, (bound, address)) = (Events::default(), oneshot::channel());
    let server =
        lifespan::tonic::Server::new("127.0.0.1:0", |link| NotesServer::new(Service(link)))
            .on_listen(|at| bound.send(at).unwrap());
    let _service = tokio::spawn(builder(&events).stop_on(pending::<()>()).serve(server));
    let client = NotesClient::connect(address.await.unwrap()).await;
    let status = client.add(String::new()).await.unwrap_err();
    assert_eq!((status.code(), status.message()), (tonic::Code::Unauthenticated, "who?"));
    assert_eq!(status.metadata().get("www-authenticate").unwrap(), "Bearer");
    events.wait_for("Grpc(16)").await;
    assert_eq!(events.take(), ["Grpc(16)"]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_goes_on_without_a_rejected_value_succeeds() {
    let (_running, router, events) = start().await;
    assert_eq!(fetch(&router, "/anyone?expired").await.0, 303);
    assert_eq!(events.take(), ["Status(303)"]);
    assert_eq!(fetch(&router, "/anyone?down").await.0, 500);
}

#[tokio::test(start_paused = true)]
async fn a_shared_value_is_made_once_for_all_and_released_last() {
    let (_running, router, events) = start().await;
    assert_eq!(fetch(&router, "/all?ada").await, (200, "ada".into()));
    assert_eq!(events.take(), ["+ada", r#"["ada at /all"] by ada"#, "-ada"]);
}

#[tokio::test(start_paused = true)]
async fn mentions_are_made_on_demand_and_pass_their_failure_on() {
    let (_running, router, events) = start().await;
    assert_eq!(fetch(&router, "/audit?ada").await.0, 200);
    assert_eq!(events.take(), ["+ada", r#"["ada at /audit"] by ada"#, "-ada"]);
    assert_eq!(fetch(&router, "/audit").await.0, 401);
    assert_eq!(fetch(&router, "/audit?down").await.0, 500);
    assert_eq!(events.take(), ["logged"]);
}

#[tokio::test(start_paused = true)]
async fn a_shared_value_outlasts_an_abandoned_acquire_that_mentions_it() {
    let (running, router, events) = start().await;
    timeout(COMMIT, fetch(&router, "/slow?ada")).await.unwrap_err();
    sleep(200 * COMMIT).await;
    running.shutdown().await.unwrap();
    assert_eq!(events.take(), ["+ada", "Cancelled", "-slow", "-ada"]);
}

#[tokio::test(start_paused = true)]
async fn plain_shared_data_refuses_before_the_upload() {
    #[lifespan]
    struct Closed {
        #[per_request(acquire = Err(Reject::status(403))?, shared)]
        caller: String,
    }

    let running = Closed::builder().start().await.unwrap();
    let router = Router::new()
        .route("/", axum::routing::post(async |_: closed::Caller<'_>, text: String| text))
        .layer(PerRequestLayer)
        .with_state(Handle::link(&running.handle()));
    let body = Body::from_stream(futures_util::stream::pending::<std::io::Result<String>>());
    let request = Request::post("/").header("content-length", 9).body(body).unwrap();
    assert_eq!(timeout(COMMIT, router.oneshot(request)).await.unwrap().unwrap().status(), 403);
}

#[tokio::test(start_paused = true)]
async fn work_after_a_request_runs_only_after_a_commit_and_the_stop_waits_for_it() {
    for (how, status, story) in [
        ("well", 200, &["Status(200)", "answered", "mailed"][..]),
        ("refuse", 409, &["Status(409)", "answered"]),
        ("conflict", 500, &["Status(200)", "logged", "answered"]),
    ] {
        let (running, router, events) = start().await;
        assert_eq!(fetch(&router, &format!("/order/{how}")).await.0, status);
        events.push("answered");
        running.shutdown().await.unwrap();
        assert_eq!(events.take(), story);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_leaves_loses_the_work_only_if_nothing_was_committed() {
    for (how, story) in [("well", &["Status(200)", "mailed"][..]), ("hang", &["Cancelled"])] {
        let (running, router, events) = start().await;
        timeout(COMMIT / 2, fetch(&router, &format!("/order/{how}"))).await.unwrap_err();
        running.shutdown().await.unwrap();
        assert_eq!(events.take(), story);
    }
}
