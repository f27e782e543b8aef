//! `/livez` and `/readyz` over real sockets.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use axum::Router;
use futures_util::future::join_all;
use lifespan::axum::Server;
use lifespan::{Action, BoxError, Error, Handle, ProbeServer, Task, lifespan};
use lifespan_tests::client::{Http1, Http2, get};
use lifespan_tests::{PATIENCE, soon};
use serde_json::{Value, json};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;

use crate::{fail, ms, work};

#[derive(Default)]
struct Remote {
    down: AtomicBool,
    pings: AtomicUsize,
}

impl Remote {
    fn ping(&self) -> Result<(), BoxError> {
        self.pings.fetch_add(1, SeqCst);
        if self.down.load(SeqCst) { fail("cannot reach postgres://app:hunter2@db") } else { Ok(()) }
    }
}

#[derive(Default)]
struct World {
    db: Remote,
    cache: Remote,
}

#[lifespan]
struct App {
    #[input]
    world: Arc<World>,
    #[resource(acquire = (), check = world.db.ping()?)]
    db: (),
    #[resource(acquire = world.cache.ping()?, on_error = degrade)]
    cache: Option<()>,
}

fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

struct Served {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    run: JoinHandle<Result<(), Error>>,
}

impl Served {
    fn new(world: &Arc<World>) -> Self {
        let ((listener, address), (stop, stopping)) = (listener(), oneshot::channel());
        let in_code = async |app: Handle<'_, App>| {
            let health = Handle::health(&app).await;
            format!("ready: {}, degraded: {}", health.is_ready(), health.is_degraded())
        };
        let router = Router::new().route("/in-code", axum::routing::get(in_code));
        let server = Server::new(listener, router).probes();
        let run = tokio::spawn(App::builder(world.clone()).stop_on(stopping).serve(server));
        Self { address, stop, run }
    }

    async fn in_code(&self) -> String {
        get(self.address, "/in-code").await.unwrap().body
    }

    async fn stop(self) {
        drop(self.stop);
        soon("the stop", self.run).await.unwrap().unwrap();
    }
}

async fn probe(address: SocketAddr, path: &str) -> (u16, Value) {
    let response = get(address, path).await.unwrap();
    (response.status, serde_json::from_str(&response.body).unwrap())
}

/// The first answer of `/readyz` that has `value` at `pointer`.
async fn readiness_with(address: SocketAddr, pointer: &str, value: &str) -> (u16, Value) {
    let answer = async {
        loop {
            let answer = probe(address, "/readyz").await;
            if answer.1.pointer(pointer).is_some_and(|found| found == value) {
                return answer;
            }
            work(20).await;
        }
    };
    soon(&format!("{pointer} to be {value}"), answer).await
}

fn body(status: &str, phase: &str, fields: Value) -> Value {
    json!({ "status": status, "phase": phase, "fields": fields })
}

#[tokio::test]
async fn a_ready_service_answers_both_probes_with_json_that_is_not_cached() {
    let served = Served::new(&Arc::default());
    let expected = body("ok", "ready", json!({ "db": "up", "cache": "up" }));
    for path in ["/livez", "/readyz", "/readyz?verbose"] {
        let over_http2 = Http2::connect(served.address).await.unwrap().get(path).await.unwrap();
        for response in [get(served.address, path).await.unwrap(), over_http2] {
            assert_eq!(response.status, 200);
            assert_eq!(response.header("content-type"), Some("application/json"));
            assert_eq!(response.header("cache-control"), Some("no-store"));
            assert_eq!(serde_json::from_str::<Value>(&response.body).unwrap(), expected);
        }
    }
    served.stop().await;
}

#[tokio::test]
async fn a_failing_check_fails_readiness_alone_shows_no_error_and_recovers() {
    let world = Arc::<World>::default();
    let served = Served::new(&world);
    readiness_with(served.address, "/status", "ok").await;

    world.db.down.store(true, SeqCst);
    let fields = json!({ "db": "failing", "cache": "up" });
    assert_eq!(
        readiness_with(served.address, "/fields/db", "failing").await,
        (503, body("unavailable", "ready", fields.clone()))
    );
    assert_eq!(probe(served.address, "/livez").await, (200, body("ok", "ready", fields)));
    assert_eq!(served.in_code().await, "ready: false, degraded: false");

    world.db.down.store(false, SeqCst);
    assert_eq!(readiness_with(served.address, "/fields/db", "up").await.0, 200);
    served.stop().await;
}

#[tokio::test]
async fn a_degraded_service_is_ready_and_says_so_until_it_recovers() {
    let world = Arc::<World>::default();
    world.cache.down.store(true, SeqCst);
    let served = Served::new(&world);
    assert_eq!(
        probe(served.address, "/readyz").await,
        (200, body("degraded", "ready", json!({ "db": "up", "cache": "degraded" })))
    );
    assert_eq!(served.in_code().await, "ready: true, degraded: true");

    world.cache.down.store(false, SeqCst);
    assert_eq!(readiness_with(served.address, "/fields/cache", "up").await.1["status"], "ok");
    served.stop().await;
}

#[tokio::test]
async fn a_storm_of_probes_is_not_a_storm_of_checks() {
    let world = Arc::<World>::default();
    let served = Served::new(&world);
    let storm = async |path| {
        let client = async || {
            let mut connection = Http1::connect(served.address).await.unwrap();
            for _ in 0..20 {
                connection.get(path).await.unwrap();
            }
        };
        join_all((0..25).map(|_| client())).await;
        world.db.pings.swap(0, SeqCst)
    };
    assert_eq!(storm("/livez").await, 1, "only the start runs a check");

    let began = Instant::now();
    let checks = storm("/readyz").await;
    let most = 1 + began.elapsed().div_duration_f64(ms(500)) as usize;
    assert!((1..=most).contains(&checks), "{checks} checks in {:?}", began.elapsed());
    served.stop().await;
}

#[tokio::test]
async fn a_server_has_no_probes_unless_it_is_asked_to() {
    let (listener, address) = listener();
    let serve = App::builder(Arc::default()).serve(Server::new(listener, Router::new()));
    tokio::select! {
        ended = serve => panic!("{ended:?}"),
        response = get(address, "/readyz") => assert_eq!(response.unwrap().status, 404),
    }
}

#[tokio::test]
async fn a_draining_server_still_answers_and_is_alive_but_not_ready() {
    let ((listener, address), (stop, stopping)) = (listener(), oneshot::channel::<()>());
    let builder = App::builder(Arc::default()).stop_timeout(2 * PATIENCE).drain_delay(PATIENCE);
    tokio::spawn(builder.stop_on(stopping).serve(Server::new(listener, Router::new()).probes()));
    readiness_with(address, "/phase", "ready").await;

    drop(stop);
    assert_eq!(readiness_with(address, "/phase", "draining").await.0, 503);
    assert_eq!(probe(address, "/livez").await.0, 200);
}

#[lifespan]
struct Slow {
    #[input]
    go_on: Arc<Notify>,
    #[input]
    fails: bool,
    #[resource(acquire = go_on.notified().await, release = go_on.notified().await)]
    db: (),
    #[hook(on_startup = if *fails { fail("no such table")? })]
    migrate: (),
    #[task(run = { stop.await; go_on.notified().await })]
    worker: Task,
}

#[tokio::test]
async fn a_probe_server_answers_in_every_phase_of_a_slow_start_and_a_slow_stop() {
    let ((listener, address), (stop, stopping)) = (listener(), oneshot::channel::<()>());
    let go_on = Arc::new(Notify::new());
    let builder = Slow::builder(go_on.clone(), false).stop_timeout(PATIENCE).stop_on(stopping);
    let run = tokio::spawn(builder.serve(ProbeServer::new(listener)));
    let expect = async |code, phase, [db, migrate, worker]: [&str; 3]| {
        readiness_with(address, "/phase", phase).await;
        let answer = readiness_with(address, "/fields/db", db).await;
        let fields = json!({ "db": db, "migrate": migrate, "worker": worker });
        assert_eq!((answer.0, &answer.1["fields"]), (code, &fields), "while {phase}");
        assert_eq!(probe(address, "/livez").await, (200, body("ok", phase, fields)));
    };

    expect(503, "starting", ["starting", "pending", "pending"]).await;
    assert_eq!(get(address, "/metrics").await.unwrap().status, 404);
    go_on.notify_one();
    expect(200, "ready", ["up", "up", "up"]).await;
    drop(stop);
    expect(503, "stopping", ["up", "up", "up"]).await;
    go_on.notify_one();
    expect(503, "releasing", ["up", "down", "down"]).await;

    let mut idle = Http1::connect(address).await.unwrap();
    idle.get("/livez").await.unwrap();
    go_on.notify_one();
    soon("the stop", run).await.unwrap().unwrap();
    idle.closed().await;
}

#[tokio::test]
async fn a_probe_server_answers_while_a_failed_start_unwinds() {
    let ((listener, address), go_on) = (listener(), Arc::new(Notify::new()));
    go_on.notify_one();
    let builder = Slow::builder(go_on.clone(), true).stop_timeout(PATIENCE);
    let run = tokio::spawn(builder.serve(ProbeServer::new(listener)));
    assert_eq!(readiness_with(address, "/phase", "releasing").await.0, 503);
    go_on.notify_one();
    assert_eq!(soon("the stop", run).await.unwrap().unwrap_err().exit_code(), 3);
}

#[tokio::test]
async fn a_probe_port_that_is_taken_fails_the_start_before_any_step() {
    let ((_taken, address), world) = (listener(), Arc::<World>::default());
    let error = App::builder(world.clone()).serve(ProbeServer::new(address)).await.unwrap_err();
    assert_eq!((error.exit_code(), error.failures()[0].action()), (3, Action::Serve));
    assert!(error.to_string().contains(&address.to_string()), "{error}");
    assert_eq!(world.db.pings.load(SeqCst), 0);
}

#[lifespan]
struct Nightly {
    #[task(run = (), every = "24h")]
    sweep: Task,
    #[task(run = (), at = "0 3 * * *", zone = "Europe/Berlin")]
    report: Task,
}

#[tokio::test]
async fn readiness_has_each_tasks_last_success_and_next_run() {
    let ((listener, address), (stop, stopping)) = (listener(), oneshot::channel::<()>());
    let noon = humantime::parse_rfc3339("2027-01-04T12:00:00Z").unwrap();
    let builder = Nightly::builder().wall_clock(lifespan::WallClock::at(noon)).stop_on(stopping);
    let run = tokio::spawn(builder.serve(Server::new(listener, Router::new()).probes()));

    readiness_with(address, "/tasks/report/next_run", "2027-01-05T02:00:00Z").await;
    let is_on = |time: &Value, day| time.as_str().is_some_and(|time| time.starts_with(day));
    soon("the first sweep", async {
        loop {
            let tasks = &probe(address, "/readyz").await.1["tasks"];
            assert_eq!(tasks["report"]["last_success"], Value::Null);
            if is_on(&tasks["sweep"]["next_run"], "2027-01-05T12:0") {
                return assert!(is_on(&tasks["sweep"]["last_success"], "2027-01-04T12:0"));
            }
        }
    })
    .await;
    drop(stop);
    run.await.unwrap().unwrap();
}
