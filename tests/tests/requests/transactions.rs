//! A real SQLite transaction for each request, behind a real server.

use std::future::pending;
use std::net::SocketAddr;

use axum::Router;
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{Error, Link, lifespan};
use lifespan_tests::client::{self, Http1, Http2};
use lifespan_tests::{Events, soon};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{Connection, Sqlite, SqliteConnection, SqlitePool, Transaction};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// A row whose parent is missing is refused only by the commit.
const SCHEMA: &str = "
    pragma journal_mode = wal;
    create table rows (id integer primary key, parent references rows deferrable initially deferred)";

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[input]
    options: SqliteConnectOptions,

    // With one connection, a transaction that was left open would spoil the next request.
    #[resource(
        acquire = SqlitePoolOptions::new().max_connections(1).connect_with(options.clone()).await?,
        release = { db.close().await; events.push("closed") },
    )]
    db: SqlitePool,

    #[hook(on_startup = { sqlx::raw_sql(SCHEMA).execute(db).await?; })]
    schema: (),

    #[per_request(
        acquire = {
            events.push("beginning");
            db.begin_with("begin immediate").await?
        },
        release = {
            if outcome.is_success() { tx.commit().await? } else { tx.rollback().await? }
            events.push(format!("{outcome:?}"))
        },
    )]
    tx: Transaction<'static, Sqlite>,
}

async fn insert(tx: &mut app::Tx<'_>, id: i64, parent: Option<i64>) {
    let insert = sqlx::query("insert into rows values (?, ?)").bind(id).bind(parent);
    insert.execute(&mut ***tx).await.unwrap();
}

async fn write(
    mut tx: app::Tx<'_>,
    events: app::Events<'_>,
    Path((id, then)): Path<(i64, String)>,
) -> StatusCode {
    insert(&mut tx, id, (then == "orphan").then_some(-1)).await;
    events.push("inserted");
    match then.as_str() {
        "panic" => panic!("after the insert"),
        "stall" => pending().await,
        status => status.parse().unwrap_or(StatusCode::CREATED),
    }
}

async fn audit(mut tx: app::Tx<'_>, request: Request, next: Next) -> Response {
    insert(&mut tx, 100, None).await;
    drop(tx);
    next.run(request).await
}

/// Tells when hyper has dropped the request.
async fn watch(events: app::Events<'_>, request: Request, next: Next) -> Response {
    struct Dropped(Events);

    impl Drop for Dropped {
        fn drop(&mut self) {
            self.0.push("dropped");
        }
    }

    let _dropped = Dropped(Events::clone(&events));
    next.run(request).await
}

fn router(link: Link<App>) -> Router {
    Router::new()
        .route("/{id}/{then}", get(write))
        .route("/audited/{id}/{then}", get(write).layer(from_fn_with_state(link, audit)))
        .route("/watched/{id}/{then}", get(write).layer(from_fn_with_state(link, watch)))
        .with_state(link)
}

struct Service {
    address: SocketAddr,
    events: Events,
    /// Sees only what has been committed.
    observer: SqliteConnection,
    stop: oneshot::Sender<()>,
    served: JoinHandle<Result<(), Error>>,
    _folder: TempDir,
}

impl Service {
    async fn start() -> Self {
        Self::start_with(|builder| builder).await
    }

    async fn start_with(configure: fn(AppBuilder) -> AppBuilder) -> Self {
        let (events, folder) = (Events::default(), TempDir::new().unwrap());
        let options = SqliteConnectOptions::new().filename(folder.path().join("db"));
        let options = options.create_if_missing(true).busy_timeout(lifespan_tests::PATIENCE);
        let ((stop, stopped), (listening, address)) = (oneshot::channel(), oneshot::channel());
        let server =
            Server::with("127.0.0.1:0", router).on_listen(|at| listening.send(at).unwrap());
        let builder = configure(App::builder(events.clone(), options.clone()));
        let served = tokio::spawn(builder.stop_on(stopped).serve(server));
        let address = soon("the server", address).await.unwrap();
        let observer = SqliteConnection::connect_with(&options).await.unwrap();
        Self { address, events, observer, stop, served, _folder: folder }
    }

    async fn status(&self, path: &str) -> u16 {
        client::get(self.address, path).await.unwrap().status
    }

    async fn rows(&mut self) -> Vec<i64> {
        let ids = sqlx::query_scalar("select id from rows order by id");
        ids.fetch_all(&mut self.observer).await.unwrap()
    }

    /// Checks that nothing was written so far, and that the one connection still works.
    async fn assert_rolled_back(mut self) {
        assert_eq!(self.status("/99/201").await, 201);
        assert_eq!(self.rows().await, [99]);
        self.stop().await;
    }

    async fn stop(self) {
        self.stop.send(()).unwrap();
        soon("the stop", self.served).await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_success_or_a_redirect_is_committed_before_its_head_is_sent() {
    let mut service = Service::start().await;
    let mut client = Http1::connect(service.address).await.unwrap();
    for (id, status) in [(1, 201), (2, 303)] {
        client.send_get(&format!("/{id}/{status}")).await.unwrap();
        assert_eq!(client.head().await.unwrap().status, status);
        assert_eq!(service.events.take(), ["beginning", "inserted", &format!("Status({status})")]);
        assert_eq!(service.rows().await.last(), Some(&id));
    }
    service.stop().await;
}

#[tokio::test]
async fn a_commit_that_fails_is_a_500() {
    let service = Service::start().await;
    assert_eq!(service.status("/1/orphan").await, 500);
    assert_eq!(service.events.take(), ["beginning", "inserted"]);
    service.assert_rolled_back().await;
}

#[tokio::test]
async fn an_error_status_rolls_back() {
    let service = Service::start().await;
    assert_eq!(service.status("/1/409").await, 409);
    service.events.wait_for("Status(409)").await;
    assert_eq!(service.events.take(), ["beginning", "inserted", "Status(409)"]);
    service.assert_rolled_back().await;
}

#[tokio::test]
async fn a_panic_rolls_back() {
    let service = Service::start().await;
    assert_eq!(service.status("/1/panic").await, 500);
    service.events.wait_for("Panicked").await;
    assert_eq!(service.events.take(), ["beginning", "inserted", "Panicked"]);
    service.assert_rolled_back().await;
}

#[tokio::test]
async fn a_disconnect_in_mid_handler_rolls_back() {
    let service = Service::start().await;
    let mut client = Http1::connect(service.address).await.unwrap();
    client.send_get("/1/stall").await.unwrap();
    service.events.wait_for("inserted").await;
    drop(client);
    service.events.wait_for("Cancelled").await;
    service.assert_rolled_back().await;
}

#[tokio::test]
async fn a_reset_http2_stream_rolls_back() {
    let service = Service::start().await;
    let client = Http2::connect(service.address).await.unwrap();
    let response = client.get("/1/stall");
    service.events.wait_for("inserted").await;
    drop(response);
    service.events.wait_for("Cancelled").await;
    service.assert_rolled_back().await;
}

#[tokio::test]
async fn a_disconnect_during_begin_leaves_no_transaction_open() {
    let mut service = Service::start().await;
    sqlx::raw_sql("begin immediate").execute(&mut service.observer).await.unwrap();
    let mut client = Http1::connect(service.address).await.unwrap();
    client.send_get("/watched/1/201").await.unwrap();
    service.events.wait_for("beginning").await;
    drop(client);
    service.events.wait_for("dropped").await;

    sqlx::raw_sql("commit").execute(&mut service.observer).await.unwrap();
    service.events.wait_for("Cancelled").await;
    assert_eq!(service.events.take(), ["beginning", "dropped", "Cancelled"]);
    service.assert_rolled_back().await;
}

#[tokio::test]
async fn a_middleware_and_the_handler_write_in_one_transaction() {
    let mut service = Service::start().await;
    assert_eq!(service.status("/audited/1/400").await, 400);
    assert!(service.rows().await.is_empty());
    assert_eq!(service.status("/audited/1/201").await, 201);
    assert_eq!(service.rows().await, [1, 100]);
    service.stop().await;
}

#[tokio::test]
async fn a_request_that_the_stop_drops_is_rolled_back_before_the_pool_closes() {
    let service =
        Service::start_with(|it| it.stop_timeout(std::time::Duration::from_secs(8))).await;
    let events = service.events.clone();
    let mut client = Http1::connect(service.address).await.unwrap();
    client.send_get("/1/stall").await.unwrap();
    events.wait_for("inserted").await;
    service.stop().await;
    assert_eq!(events.take(), ["beginning", "inserted", "Cancelled", "closed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_many_requests_at_once_exactly_the_successful_ones_are_stored() {
    let mut service = Service::start().await;
    let endings = ["201", "422", "orphan", "panic"];
    let paths: Vec<_> = (0..40).map(|id| format!("/{id}/{}", endings[id % 4])).collect();
    let statuses = futures_util::future::join_all(paths.iter().map(|it| service.status(it))).await;
    assert_eq!(statuses, [201, 422, 500, 500].repeat(10));
    assert_eq!(service.rows().await, Vec::from_iter((0..40).step_by(4)));
    service.stop().await;
}
