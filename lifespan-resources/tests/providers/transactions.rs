//! A transaction for each request, behind a real server.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use lifespan::{RequestProvider, lifespan};
use lifespan_resources::sqlx::{PoolProvider, mysql, postgres, sqlite, transaction};
use sqlx::{Pool, Transaction};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use crate::support::*;

macro_rules! databases {
    ($($name:ident: $db:ty, $make:ident, $server:expr;)*) => {$(
        mod $name {
            use super::*;

            #[lifespan]
            pub struct App {
                #[input]
                url: String,
                #[input]
                shared: std::sync::mpsc::Sender<Pool<$db>>,
                #[resource(with = one_connection($make(url)))]
                db: Pool<$db>,
                #[hook(on_startup = shared.send(db.clone())?)]
                share: (),
                #[per_request(with = transaction(db))]
                tx: Transaction<'static, $db>,
            }

            async fn insert(mut tx: app::Tx<'_>, Path(status): Path<u16>) -> StatusCode {
                sqlx::query("insert into notes values (1)").execute(&mut **tx).await.unwrap();
                StatusCode::from_u16(status).unwrap()
            }

            #[tokio::test]
            async fn only_a_success_is_committed() {
                let server: Option<Server> = $server;
                let url = server.as_ref().map_or("sqlite::memory:".into(), Server::url);
                let (share, shared) = std::sync::mpsc::channel();
                let router = axum::Router::new().route("/{status}", get(insert));
                let service = Service::new(App::builder(url, share).into(), router).await;
                let pool = shared.recv().unwrap();
                sqlx::query("create table notes (id int)").execute(&pool).await.unwrap();

                for (status, stored) in [(409, 0), (201, 1), (500, 1)] {
                    assert_eq!(service.get(status).await, status);
                    let count = sqlx::query_scalar::<_, i64>("select count(*) from notes");
                    assert_eq!(count.fetch_one(&pool).await.unwrap(), stored);
                }
                service.stop().await;
            }
        }
    )*};
}

databases! {
    on_postgres: sqlx::Postgres, postgres, Some(Server::postgres().await);
    on_mysql: sqlx::MySql, mysql, Some(Server::mariadb().await);
    on_sqlite: sqlx::Sqlite, sqlite, None;
}

fn one_connection<DB: sqlx::Database>(provider: PoolProvider<DB>) -> PoolProvider<DB> {
    provider.options(|pool| pool.max_connections(1).acquire_timeout(PATIENCE * 2))
}

struct Service {
    address: std::net::SocketAddr,
    stop: oneshot::Sender<()>,
    served: tokio::task::JoinHandle<Result<(), lifespan::Error>>,
}

impl Service {
    async fn new<A: lifespan::Lifespan>(
        builder: lifespan::Builder<A>,
        router: axum::Router<lifespan::Link<A>>,
    ) -> Self {
        let ((listening, address), (stop, stopped)) = (oneshot::channel(), oneshot::channel());
        let server = lifespan::axum::Server::new("127.0.0.1:0", router)
            .on_listen(|address| listening.send(address).unwrap());
        let served = tokio::spawn(builder.stop_on(stopped).serve(server));
        Self { address: address.await.unwrap(), stop, served }
    }

    async fn get(&self, path: u16) -> u16 {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let response = client.get(format!("http://{}/{path}", self.address)).send().await;
        response.unwrap().status().as_u16()
    }

    async fn stop(self) {
        self.stop.send(()).unwrap();
        self.served.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_dropped_acquire_leaves_no_mysql_connection_inside_a_transaction() {
    let server = Server::mariadb().await;
    let running = start(server.url(), |url| {
        one_connection(mysql(url)).options(|pool| pool.test_before_acquire(false))
    })
    .await;
    let pool = running.handle().value().clone();
    eventually(1, async || pool.num_idle()).await;

    // BEGIN is sent, and its answer cannot come before the drop.
    server.freeze();
    let provider = transaction(&pool);
    assert!(tokio::time::timeout(Duration::from_millis(200), provider.acquire()).await.is_err());
    server.thaw();

    let inside = sqlx::query_scalar::<_, i64>("select cast(@@in_transaction as signed)");
    assert_eq!(inside.fetch_one(&pool).await.unwrap(), 0);
    running.shutdown().await.unwrap();
}

#[tokio::test]
async fn begin_with_chooses_the_statement() {
    let server = Server::postgres().await;
    let running = start(server.url(), postgres).await;

    let provider = transaction(running.handle().value()).begin_with("begin read only");
    let mut tx = provider.acquire().await.unwrap();

    let error = sqlx::query("create table notes ()").execute(&mut *tx).await.unwrap_err();
    assert_has(&error.to_string(), "read-only");
}

#[tokio::test]
async fn a_client_that_leaves_gives_up_its_place_in_the_queue() {
    /// Each request's `with` holds a clone of `waiting` until its acquire is over.
    #[lifespan]
    struct App {
        #[input]
        db: sqlx::SqlitePool,
        #[input]
        waiting: Arc<()>,
        #[per_request(with = Counted(transaction(db), waiting.clone()))]
        tx: Transaction<'static, sqlx::Sqlite>,
    }

    struct Counted<P>(P, #[allow(dead_code)] Arc<()>);

    impl<P: RequestProvider> RequestProvider for Counted<P> {
        type Value = P::Value;

        const CANCEL_SAFE: bool = P::CANCEL_SAFE;

        async fn acquire(&self) -> Result<P::Value, lifespan::BoxError> {
            self.0.acquire().await
        }
    }

    async fn handler(_: app::Tx<'_>) {}

    let database = start("sqlite::memory:".into(), |url| one_connection(sqlite(url))).await;
    let (pool, waiting) = (database.handle().value().clone(), Arc::new(()));
    let router = axum::Router::new().route("/", get(handler));
    let service = Service::new(App::builder(pool.clone(), waiting.clone()).into(), router).await;
    let (_only_connection, before) = (pool.acquire().await.unwrap(), Arc::strong_count(&waiting));
    let mut client = TcpStream::connect(service.address).await.unwrap();
    client.write_all(b"GET / HTTP/1.1\r\nhost: test\r\n\r\n").await.unwrap();
    eventually(before + 1, async || Arc::strong_count(&waiting)).await;

    drop(client);

    eventually(before, async || Arc::strong_count(&waiting)).await;
    service.stop().await;
}

#[tokio::test]
async fn a_transaction_that_postgres_has_aborted_does_not_pass_for_committed() {
    let server = Server::postgres().await;
    let running = start(server.url(), postgres).await;
    let provider = transaction(running.handle().value());
    let mut tx = provider.acquire().await.unwrap();
    sqlx::query("select 1 / 0").execute(&mut *tx).await.unwrap_err();

    let error = provider.release(tx, lifespan::Outcome::Status(200)).await.unwrap_err();
    assert_has(&error.to_string(), "aborted");
}
