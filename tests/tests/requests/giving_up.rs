//! Requests that end, by a timeout or a disconnect, while an acquire or a release is slow.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::{get, post};
use futures_util::future::join_all;
use futures_util::stream;
use lifespan::axum::PerRequestLayer;
use lifespan::{BoxError, Handle, Running, lifespan};
use lifespan_tests::Events;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};
use tower::ServiceExt;
use tower_http::timeout::{RequestBodyTimeoutLayer, TimeoutLayer};

use crate::fetch;

const LIMIT: Duration = Duration::from_millis(500);
const QUICK: Duration = Duration::from_millis(10);
const SLOW: Duration = Duration::from_secs(5);

/// Like sqlx's for MySQL: a `begin` that is dropped in mid-flight leaves its transaction open.
struct Pool {
    connections: Arc<Semaphore>,
    round_trip: Duration,
    open_transactions: AtomicUsize,
    /// Each `begin` in progress has a clone.
    beginning: Arc<()>,
}

impl Pool {
    async fn begin(&self) -> Result<OwnedSemaphorePermit, BoxError> {
        let _beginning = self.beginning.clone();
        let connection = self.connections.clone().acquire_owned().await?;
        self.open_transactions.fetch_add(1, SeqCst);
        sleep(self.round_trip).await;
        Ok(connection)
    }

    async fn end(&self, _connection: OwnedSemaphorePermit) {
        sleep(self.round_trip).await;
        self.open_transactions.fetch_sub(1, SeqCst);
    }
}

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[input]
    pool: Arc<Pool>,
    #[per_request(acquire = (), release = events.push("unlocked"))]
    lock: (),
    #[per_request(
        acquire = pool.begin().await?,
        release = { pool.end(tx).await; events.push(format!("{outcome:?}")) },
    )]
    tx: OwnedSemaphorePermit,
}

struct Service {
    running: Running<App>,
    router: Router,
    pool: Arc<Pool>,
    events: Events,
}

async fn start(connections: usize, round_trip: Duration) -> Service {
    let pool = Arc::new(Pool {
        connections: Arc::new(Semaphore::new(connections)),
        round_trip,
        open_transactions: AtomicUsize::new(0),
        beginning: Arc::default(),
    });
    let events = Events::default();
    let builder = App::builder(events.clone(), pool.clone()).stop_timeout(100 * SLOW);
    let running = builder.start().await.unwrap();
    let impatient = Router::new()
        .route("/impatient", post(async |_: app::Tx<'_>, text: String| text))
        .layer(PerRequestLayer)
        .layer(RequestBodyTimeoutLayer::new(LIMIT));
    let router = Router::new()
        .route("/limited", get(async |_: app::Lock<'_>, _: app::Tx<'_>| ()))
        .layer(TimeoutLayer::with_status_code(StatusCode::GATEWAY_TIMEOUT, LIMIT))
        .route("/", get(async |_: app::Tx<'_>| ()))
        .route("/refuse", get(async |_: app::Tx<'_>| StatusCode::CONFLICT))
        .route("/upload", post(async |_: app::Tx<'_>, text: String| text))
        .merge(impatient)
        .layer(PerRequestLayer)
        .with_state(Handle::link(&running.handle()));
    Service { running, router, pool, events }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_layer_answers_on_time_while_the_pool_is_empty() {
    let Service { running, router, pool, events } = start(0, QUICK).await;
    let began = Instant::now();
    assert_eq!(fetch(&router, "/limited").await.0, 504);
    assert_eq!(began.elapsed(), LIMIT);
    // The field that the request did get is not kept for as long as the pool is empty.
    assert_eq!(events.take(), ["unlocked"]);

    pool.connections.add_permits(1);
    running.shutdown().await.unwrap();
    assert_eq!(events.take(), ["Status(504)"]);
}

#[tokio::test(start_paused = true)]
async fn an_error_waits_for_a_quick_rollback() {
    let Service { running: _running, router, events, .. } = start(1, 10 * QUICK).await;
    assert_eq!(fetch(&router, "/refuse").await.0, 409);
    assert_eq!(events.take(), ["Status(409)"]);
}

#[tokio::test(start_paused = true)]
async fn an_error_leaves_a_slow_rollback_to_the_stop() {
    let Service { running, router, events, .. } = start(1, SLOW).await;
    let began = Instant::now();
    assert_eq!(fetch(&router, "/refuse").await.0, 409);
    assert!(began.elapsed() < SLOW + LIMIT, "{:?}", began.elapsed());
    running.shutdown().await.unwrap();
    assert_eq!(events.take(), ["Status(409)"]);
}

async fn give_up(router: &Router, clients: usize, after: Duration) {
    let client = |_| {
        let router = router.clone();
        tokio::spawn(async move { timeout(after, fetch(&router, "/")).await.unwrap_err() })
    };
    for gave_up in join_all((0..clients).map(client)).await {
        gave_up.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn clients_that_gave_up_on_an_empty_pool_do_not_starve_the_next() {
    let Service { running, router, pool, .. } = start(0, QUICK).await;
    give_up(&router, 10_000, LIMIT).await;
    sleep(QUICK).await;
    assert_eq!(Arc::strong_count(&pool.beginning) - 1, 128);

    pool.connections.add_permits(10);
    assert_eq!(fetch(&router, "/limited").await.0, 200);
    running.shutdown().await.unwrap();
    assert_eq!(pool.open_transactions.load(SeqCst), 0);
}

#[tokio::test(start_paused = true)]
async fn a_begin_is_not_interrupted_however_many_clients_give_up() {
    // A database that stalls, one that keeps answering, and a pool without a limit.
    for (connections, round_trip) in [(100, SLOW), (10, QUICK), (1000, QUICK)] {
        let Service { running, router, pool, .. } = start(connections, round_trip).await;
        give_up(&router, 1000, QUICK / 2).await;
        sleep(10 * SLOW).await;
        running.shutdown().await.unwrap();
        assert_eq!(pool.open_transactions.load(SeqCst), 0, "{connections} connections");
    }
}

#[tokio::test(start_paused = true)]
async fn clients_that_keep_waiting_are_all_served() {
    let Service { running: _running, router, .. } = start(1, QUICK).await;
    let answers = join_all((0..300).map(|_| fetch(&router, "/"))).await;
    assert_eq!(answers, vec![(200, String::new()); 300]);
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_stalls_before_the_acquire_fails_after_a_minute() {
    let Service { running: _running, router, .. } = start(1, QUICK).await;
    let body = Body::from_stream(stream::pending::<Result<String, BoxError>>());
    let request = Request::post("/upload").header("content-type", "application/json");
    let began = Instant::now();
    let answer = timeout(100 * SLOW, router.oneshot(request.body(body).unwrap())).await;
    assert_eq!(answer.unwrap().unwrap().status(), 400);
    assert_eq!(began.elapsed().as_secs(), 60);
}

#[tokio::test(start_paused = true)]
async fn a_body_timeout_applies_to_the_read_ahead_of_a_layer_inside_it() {
    let Service { running: _running, router, .. } = start(1, QUICK).await;
    let body = Body::from_stream(stream::pending::<Result<String, BoxError>>());
    let request = Request::post("/impatient").header("content-length", 9);
    let answer = timeout(2 * LIMIT, router.oneshot(request.body(body).unwrap())).await;
    assert_eq!(answer.unwrap().unwrap().status(), 400);
}

#[tokio::test(start_paused = true)]
async fn the_stop_does_not_wait_for_an_abandoned_acquire_on_an_empty_pool() {
    let Service { running, router, .. } = start(0, QUICK).await;
    assert_eq!(fetch(&router, "/limited").await.0, 504);
    let began = Instant::now();
    running.shutdown().await.unwrap();
    assert!(began.elapsed() <= Duration::from_secs(2), "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn the_stop_lets_an_abandoned_begin_finish_if_the_database_answers() {
    let Service { running, router, pool, events } = start(1, LIMIT).await;
    give_up(&router, 1, QUICK).await;
    running.shutdown().await.unwrap();
    assert_eq!((pool.open_transactions.load(SeqCst), events.take()), (0, vec!["Cancelled".into()]));
}

#[tokio::test(start_paused = true)]
async fn a_stop_that_has_no_time_for_an_abandoned_acquire_does_not_fail() {
    #[lifespan]
    struct Stuck {
        #[per_request(acquire = std::future::pending().await)]
        tx: u8,
    }

    let running = Stuck::builder().stop_timeout(LIMIT).start().await.unwrap();
    let router = Router::new()
        .route("/", get(async |_: stuck::Tx<'_>| ()))
        .layer(PerRequestLayer)
        .with_state(Handle::link(&running.handle()));
    give_up(&router, 1, QUICK).await;
    running.shutdown().await.unwrap();
}
