//! When a per-request field is made, who may hold it, and how it is released.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use lifespan::testing::axum_test::TestResponse;
use lifespan::{BoxError, Link, Outcome, lifespan, testing};
use lifespan_tests::Events;
use tokio::time::{Instant, sleep, timeout};
use tracing::{Instrument, Span};

const SECOND: Duration = Duration::from_secs(1);

/// Does what the request's query asks of it. Thanks to the `Cell`, it is not `Sync`.
struct Unit {
    query: String,
    uses: Cell<u32>,
}

impl Unit {
    async fn begin(events: &Events, request: &Parts) -> Result<Self, BoxError> {
        events.push("begin");
        let query = request.uri.query().unwrap_or_default().to_owned();
        obey(&query, "begin").await?;
        Ok(Self { query, uses: Cell::new(0) })
    }

    async fn end(self, events: &Events, outcome: Outcome) -> Result<(), BoxError> {
        obey(&self.query, "end").await?;
        events.push(format!("end {outcome:?}"));
        Ok(())
    }

    fn touch(&mut self) -> String {
        *self.uses.get_mut() += 1;
        self.uses.get().to_string()
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        assert!(!self.query.contains("drop=panic"));
    }
}

async fn obey(query: &str, step: &str) -> Result<(), BoxError> {
    match query.split('&').find_map(|pair| pair.strip_prefix(step)?.strip_prefix('=')) {
        Some("fail") => return Err("the password is hunter2".into()),
        Some("panic") => panic!("the password is hunter2"),
        Some("slow") => sleep(2 * SECOND).await,
        Some("hang") => std::future::pending().await,
        _ => {}
    }
    Ok(())
}

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[resource(acquire = events.clone(), release = pool.push("pool released"))]
    pool: Events,
    #[per_request(acquire = (), release = pool.push(format!("audit {outcome:?}")))]
    audit: (),
    #[per_request(
        acquire = Unit::begin(pool, request).await?,
        release = unit.end(pool, outcome).await?,
        timeout = "3s",
        release_timeout = "4s",
    )]
    unit: Unit,
}

type Route = MethodRouter<Link<App>>;

/// Sends one request to `/{query}`. Gives its response and the events, among them `answered`.
async fn send(route: impl FnOnce(Link<App>) -> Route, query: &str) -> (TestResponse, Vec<String>) {
    let events = Events::default();
    let router = |link| Router::new().route("/", route(link)).with_state(link);
    let test = testing::client_with(App::builder(events.clone()), router, async |client, _| {
        let response = client.get(&format!("/{query}")).await;
        events.push("answered");
        response
    });
    let response = test.await.unwrap();
    let mut events = events.take();
    assert_eq!(events.pop().unwrap(), "pool released");
    (response, events)
}

async fn touch(mut unit: app::Unit<'_>) -> String {
    unit.touch()
}

async fn touch_both(mut unit: app::Unit<'_>, _: app::Audit<'_>) -> impl IntoResponse + use<> {
    ([("set-cookie", "order=1")], unit.touch())
}

#[tokio::test]
async fn a_request_that_does_not_ask_for_it_makes_none() {
    let (response, events) = send(|_| get(async |_: app::Pool<'_>| ()), "").await;
    response.assert_status_ok();
    assert_eq!(events, ["answered"]);
}

#[tokio::test(start_paused = true)]
async fn releases_run_in_reverse_declaration_order_before_the_response() {
    let (response, events) = send(|_| get(touch_both), "?end=slow").await;
    response.assert_text("1");
    assert_eq!(events, ["begin", "end Status(200)", "audit Status(200)", "answered"]);
}

#[tokio::test(start_paused = true)]
async fn concurrent_requests_each_get_their_own() {
    let router = Router::new().route("/", get(touch));
    let test = testing::client(App::builder(Events::default()), router, async |client, app| {
        let (one, two) = tokio::join!(client.get("/?begin=slow"), client.get("/?begin=slow"));
        assert_eq!([one.text(), two.text()], ["1", "1"]);
        assert_eq!(app.events().take(), ["begin", "begin", "end Status(200)", "end Status(200)"]);
    });
    test.await.unwrap();
}

#[tokio::test]
async fn the_release_is_told_the_status_and_a_failure_spoils_only_a_success() {
    async fn answer(_: app::Unit<'_>, Path(status): Path<u16>) -> StatusCode {
        status.try_into().unwrap()
    }

    let router = Router::new().route("/{status}", get(answer));
    let test = testing::client(App::builder(Events::default()), router, async |client, app| {
        for (status, if_failed) in [(204, 500), (303, 500), (399, 500), (400, 400), (503, 503)] {
            assert_eq!(client.get(&format!("/{status}")).await.status_code(), status);
            assert_eq!(app.events().take(), ["begin", &format!("end Status({status})")]);
            assert_eq!(client.get(&format!("/{status}?end=fail")).await.status_code(), if_failed);
            app.events().take();
        }
    });
    test.await.unwrap();
}

#[tokio::test]
async fn a_grpc_response_succeeds_only_with_status_ok() {
    let grpc = |code: &'static str| {
        let headers = [("content-type", "application/grpc"), ("grpc-status", code), ("x-id", "7")];
        move |_| get(move |_: app::Unit<'_>| async move { headers })
    };
    assert_eq!(send(grpc("0"), "").await.1, ["begin", "end Grpc(0)", "answered"]);
    assert_eq!(send(grpc("5"), "").await.1, ["begin", "end Grpc(5)", "answered"]);
    let (failed, _) = send(grpc("0"), "?end=fail").await;
    failed.assert_header("grpc-status", "13");
    failed.assert_header("x-id", "7");
    send(grpc("5"), "?end=fail").await.0.assert_header("grpc-status", "5");
}

#[tokio::test(start_paused = true)]
async fn a_failed_release_is_an_empty_500_and_the_other_fields_are_told_so() {
    for query in ["?end=fail", "?end=panic", "?end=hang", "?end=hang&drop=panic"] {
        let (response, events) = send(|_| get(touch_both), query).await;
        response.assert_status_internal_server_error();
        assert_eq!((response.text().as_str(), response.maybe_header("set-cookie")), ("", None));
        assert_eq!(events, ["begin", "audit Status(500)", "answered"], "{query}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_acquire_is_a_500_without_its_text_and_has_no_release() {
    for query in ["?begin=fail", "?begin=panic", "?begin=hang"] {
        let (response, events) = send(|_| get(touch), query).await;
        response.assert_status_internal_server_error();
        response.assert_text("a per-request resource could not be acquired");
        assert_eq!(events, ["begin", "answered"], "{query}");
    }
}

#[tokio::test]
async fn a_failed_acquire_is_not_tried_again_in_the_same_request() {
    type Attempt<'a> = Result<app::Unit<'a>, lifespan::Unavailable>;
    let twice =
        async |one: Attempt<'_>, two: Attempt<'_>| format!("{:?}", [one.is_ok(), two.is_ok()]);
    let (response, events) = send(|_| get(twice), "?begin=fail").await;
    response.assert_text("[false, false]");
    assert_eq!(events, ["begin", "answered"]);
}

#[tokio::test(start_paused = true)]
async fn timeout_and_release_timeout_bound_their_own_expressions() {
    for (query, seconds) in [("?begin=hang", 3), ("?end=hang", 4)] {
        let began = Instant::now();
        send(|_| get(touch), query).await;
        assert_eq!(began.elapsed().as_secs(), seconds, "{query}");
    }
}

#[tokio::test]
async fn a_middleware_and_the_handler_share_one_by_taking_turns() {
    async fn before(mut unit: app::Unit<'_>, request: Request, next: Next) -> Response {
        unit.touch();
        drop(unit);
        next.run(request).await
    }

    let (response, events) =
        send(|link| get(touch).layer(from_fn_with_state(link, before)), "").await;
    response.assert_text("2");
    assert_eq!(events, ["begin", "end Status(200)", "answered"]);
}

#[tokio::test(start_paused = true)]
async fn asking_for_it_while_it_is_held_is_a_500_at_once() {
    async fn keep(_unit: app::Unit<'_>, request: Request, next: Next) -> Response {
        next.run(request).await
    }

    let began = Instant::now();
    let in_middleware = send(|link| get(touch).layer(from_fn_with_state(link, keep)), "").await;
    let in_handler = send(|_| get(async |_: app::Unit<'_>, _: app::Unit<'_>| ()), "").await;
    assert!(began.elapsed() < SECOND);
    for (response, events) in [in_middleware, in_handler] {
        response.assert_status_internal_server_error();
        response.assert_text("a per-request resource was asked for while it was already held");
        assert_eq!(events, ["begin", "end Status(500)", "answered"]);
    }
}

#[tokio::test]
async fn the_outcome_is_that_of_the_outermost_middleware() {
    async fn forbid(request: Request, next: Next) -> StatusCode {
        next.run(request).await;
        StatusCode::FORBIDDEN
    }

    let (_, events) = send(|_| get(touch).layer(from_fn(forbid)), "").await;
    assert_eq!(events, ["begin", "end Status(403)", "answered"]);
}

#[tokio::test(start_paused = true)]
async fn one_that_is_still_held_is_a_500_and_is_cancelled_once_dropped() {
    async fn smuggle(unit: app::Unit<'static>, _: app::Audit<'_>) {
        tokio::spawn(async move {
            sleep(SECOND).await;
            drop(unit);
        });
    }

    let (response, events) = send(|_| get(smuggle), "").await;
    response.assert_status_internal_server_error();
    // The other field does not wait for it: a transaction would keep its locks meanwhile.
    assert_eq!(events, ["begin", "audit Status(500)", "answered", "end Cancelled"]);
}

#[tokio::test]
async fn a_streaming_body_cannot_take_it_past_the_response_head() {
    async fn stream(mut unit: app::Unit<'static>) -> Body {
        Body::from_stream(futures_util::stream::once(
            async move { Ok::<_, BoxError>(unit.touch()) },
        ))
    }

    let (response, events) = send(|_| get(stream), "").await;
    response.assert_status_internal_server_error();
    response.assert_text("");
    assert!(events.contains(&"end Cancelled".to_owned()), "{events:?}");
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_outlives_its_response_does_not_get_it() {
    /// Answers after a second, and leaves the handler running.
    async fn detach(request: Request, next: Next) -> StatusCode {
        tokio::spawn(next.run(request));
        sleep(SECOND).await;
        StatusCode::ACCEPTED
    }

    async fn handler(events: app::Events<'_>, unit: Result<app::Unit<'_>, lifespan::Unavailable>) {
        let refusal = unit.as_ref().err().map(ToString::to_string);
        sleep(SECOND).await;
        events.push(refusal.unwrap_or("got it".into()));
    }

    // The response is ready in the middle of the acquire.
    let (_, events) = send(|_| get(handler).layer(from_fn(detach)), "?begin=slow").await;
    let refusal = "a per-request resource was asked for after the response";
    assert_eq!(events, ["begin", "answered", "end Cancelled", refusal]);
}

/// Gives the events of a request that is dropped after a second, and of the stop right after.
async fn cancel(route: Route, query: &str) -> Vec<String> {
    let events = Events::default();
    let router = Router::new().route("/", route);
    let test = testing::client(App::builder(events.clone()), router, async |client, _| {
        timeout(SECOND, client.get(&format!("/{query}"))).await.unwrap_err();
        events.push("dropped");
    });
    test.await.unwrap();
    events.take()
}

#[tokio::test(start_paused = true)]
async fn the_stop_waits_for_the_release_of_a_cancelled_request() {
    let stall = get(async |_unit: app::Unit<'_>| std::future::pending::<()>().await);
    let events = cancel(stall, "?end=slow").await;
    assert_eq!(events, ["begin", "dropped", "end Cancelled", "pool released"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_during_the_acquire_lets_it_end_and_then_releases() {
    let events = cancel(get(touch), "?begin=slow").await;
    assert_eq!(events, ["begin", "dropped", "end Cancelled", "pool released"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_during_the_release_does_not_interrupt_it() {
    let events = cancel(get(touch), "?end=slow").await;
    assert_eq!(events, ["begin", "dropped", "end Status(200)", "pool released"]);
}

#[tokio::test(start_paused = true)]
async fn a_release_that_outlasts_the_stop_is_named_and_dropped_before_its_pool() {
    let events = Events::default();
    let builder = App::builder(events.clone()).stop_timeout(2 * SECOND);
    let router = Router::new().route("/", get(touch));
    let test = testing::client(builder, router, async |client, _| {
        timeout(SECOND, client.get("/?end=hang")).await.unwrap_err();
    });
    let error = test.await.unwrap_err();
    let failures: Vec<_> = error.failures().iter().map(|it| (it.field(), it.kind())).collect();
    assert_eq!(failures, [(Some("unit"), lifespan::FailureKind::Cancelled)], "{error}");
    assert_eq!(events.take(), ["begin", "pool released"]);
}

#[tokio::test]
async fn acquire_and_release_run_in_the_requests_span() {
    #[lifespan]
    struct Traced {
        #[input]
        spans: Arc<Mutex<Vec<Option<tracing::Id>>>>,
        #[per_request(
            acquire = spans.lock().unwrap().push(Span::current().id()),
            release = spans.lock().unwrap().push(Span::current().id()),
        )]
        unit: (),
    }

    // A middleware's span is over by the time of the release.
    async fn trace(spans: traced::Spans<'_>, request: Request, next: Next) -> Response {
        let span = tracing::info_span!("request");
        spans.lock().unwrap().push(span.id());
        next.run(request).instrument(span).await
    }

    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let router = |link: Link<Traced>| {
        let route = get(async |_: traced::Unit<'_>| ()).layer(from_fn_with_state(link, trace));
        Router::new().route("/", route).with_state(link)
    };
    let test =
        testing::client_with(Traced::builder(Arc::default()), router, async |client, app| {
            client.get("/").await.assert_status_ok();
            app.spans().lock().unwrap().clone()
        });
    let spans = test.await.unwrap();
    assert!(spans[0].is_some());
    assert_eq!(spans, vec![spans[0].clone(); 3]);
}
