//! A request begins its own acquires and releases. These must go on whatever it does next.

use std::future::pending;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::routing::{MethodRouter, get};
use futures_util::FutureExt;
use lifespan::axum::PerRequestLayer;
use lifespan::{FailureKind, Handle, Link, Running, lifespan};
use lifespan_tests::Events;
use tokio::runtime::{self, RuntimeFlavor};
use tokio::time::sleep;

use crate::fetch;

const SECOND: Duration = Duration::from_secs(1);

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[per_request(acquire = sleep(SECOND).await, release = events.push(format!("{outcome:?}")))]
    slow: (),
    #[per_request(acquire = (), release = pending::<()>().await)]
    stuck: (),
    #[per_request(acquire = runtime::Handle::current().runtime_flavor())]
    flavor: RuntimeFlavor,
}

async fn start(route: MethodRouter<Link<App>>) -> (Running<App>, Router, Events) {
    let events = Events::default();
    let running = App::builder(events.clone()).stop_timeout(10 * SECOND).start().await.unwrap();
    let router = Router::new().route("/", route).layer(PerRequestLayer);
    let router = router.with_state(Handle::link(&running.handle()));
    (running, router, events)
}

#[tokio::test(start_paused = true)]
async fn the_stop_cancels_a_release_whose_request_it_cannot_drop() {
    let (running, router, _) = start(get(async |_: app::Stuck<'_>| ())).await;
    let request = tokio::spawn(async move { fetch(&router, "/").await.0 });
    sleep(SECOND).await;

    let error = running.shutdown().await.unwrap_err();
    let failures: Vec<_> = error.failures().iter().map(|it| (it.field(), it.kind())).collect();
    assert_eq!(failures, [(Some("stuck"), FailureKind::Cancelled)], "{error}");
    assert_eq!(request.await.unwrap(), 500);
}

#[tokio::test(start_paused = true)]
async fn an_acquire_whose_extractor_is_kept_but_not_polled_goes_on() {
    async fn park(State(link): State<Link<App>>, mut parts: Parts) {
        let extract = async move { app::Slow::from_request_parts(&mut parts, &link).await.is_ok() };
        let mut extract = extract.boxed();
        assert!((&mut extract).now_or_never().is_none());
        tokio::spawn(sleep(5 * SECOND).map(|()| drop(extract)));
        sleep(2 * SECOND).await;
    }

    let (_running, router, events) = start(get(park)).await;
    assert_eq!(fetch(&router, "/").await.0, 200);
    assert_eq!(events.take(), ["Status(200)"]);
}

#[tokio::test(start_paused = true)]
async fn an_acquire_whose_extractor_is_dropped_goes_on_before_the_response() {
    async fn give_up(State(link): State<Link<App>>, mut parts: Parts) {
        assert!(app::Slow::from_request_parts(&mut parts, &link).now_or_never().is_none());
        sleep(2 * SECOND).await;
    }

    let (_running, router, events) = start(get(give_up)).await;
    assert_eq!(fetch(&router, "/").await.0, 200);
    assert_eq!(events.take(), ["Status(200)"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_acquire_uses_the_lifespans_runtime_whichever_its_request_is_on() {
    let route = get(async |flavor: app::Flavor<'_>| format!("{:?}", *flavor));
    let (_running, router, _) = start(route).await;
    let elsewhere = std::thread::spawn(move || {
        runtime::Builder::new_current_thread().build().unwrap().block_on(fetch(&router, "/")).1
    });
    assert_eq!(elsewhere.join().unwrap(), "MultiThread");
}
