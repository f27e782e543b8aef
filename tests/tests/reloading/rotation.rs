//! Passwords rotate and pools move under a load of writes, on a real PostgreSQL.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arc_swap::ArcSwap;
use axum::Router;
use axum::extract::State;
use axum::routing::post;
use lifespan::axum::Server;
use lifespan::{BoxError, lifespan};
use lifespan_tests::client::Http1;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, Postgres, Transaction};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::daemons::Daemon;
use crate::load::Load;
use crate::served::{ANY_PORT, Served, until};

const RELOADS: usize = 1000;
const POOL: u32 = 2;
/// More than the pool has connections, so that some requests are always waiting for one.
const CLIENTS: usize = 4;
const DATABASES: [&str; 2] = ["blue", "green"];

/// Opens every connection at once, since the password will not work for long.
async fn connect(url: &str) -> sqlx::Result<PgPool> {
    PgPoolOptions::new().min_connections(POOL).max_connections(POOL).connect(url).await
}

async fn insert(tx: &mut PgConnection, note: &str) -> sqlx::Result<()> {
    sqlx::query("insert into notes values ($1)").bind(note).execute(tx).await.map(drop)
}

fn answer(result: sqlx::Result<()>) -> (axum::http::StatusCode, String) {
    match result {
        Ok(()) => (axum::http::StatusCode::CREATED, String::new()),
        Err(error) => (axum::http::StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    }
}

async fn send(address: SocketAddr, number: usize) -> Result<String, BoxError> {
    let note = number.to_string();
    let response = Http1::connect(address).await?.post("/", "text/plain", &note).await?;
    match response.status {
        201 => Ok(note),
        status => Err(format!("{status} {}", response.body).into()),
    }
}

#[derive(Debug, PartialEq)]
struct Damage {
    failed_requests: usize,
    lost_rows: usize,
    /// Rows of requests that failed, and rows that are there twice.
    stray_rows: usize,
}

struct Cluster {
    admin: PgConnection,
    postgres: Daemon,
}

impl Cluster {
    async fn start() -> Self {
        let postgres = Daemon::postgres().await;
        let admin = PgConnection::connect(&postgres.admin_url("postgres")).await.unwrap();
        let mut cluster = Self { admin, postgres };
        cluster.execute("create role app login password 'secret0'".into()).await;
        for database in DATABASES {
            cluster.execute(format!("create database {database}")).await;
            let schema = sqlx::raw_sql("create table notes (text text); grant all on notes to app");
            schema.execute(&mut cluster.open(database).await).await.unwrap();
        }
        cluster
    }

    async fn open(&self, database: &str) -> PgConnection {
        PgConnection::connect(&self.postgres.admin_url(database)).await.unwrap()
    }

    async fn execute(&mut self, sql: String) {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.admin).await.unwrap();
    }

    /// An even `step` changes the password, and an odd one moves to the other database.
    async fn url_at(&mut self, step: usize) -> String {
        let (password, database) = (format!("secret{}", step / 2), DATABASES[step.div_ceil(2) % 2]);
        if step.is_multiple_of(2) {
            self.execute(format!("alter role app password '{password}'")).await;
        }
        format!("postgres://app:{password}@{}/{database}", self.postgres.address)
    }

    async fn wait_for_connections(&mut self, count: u32) {
        let query = "select count(*) from pg_stat_activity where usename = 'app'";
        until(&format!("{count} connections"), async || {
            let open = sqlx::query_scalar::<_, i64>(query).fetch_one(&mut self.admin).await;
            open.unwrap() == i64::from(count)
        })
        .await;
    }

    async fn rotate(
        &mut self,
        name: &str,
        address: SocketAddr,
        switch_to: impl AsyncFn(String),
    ) -> Damage {
        let (load, began) =
            (Load::start(CLIENTS, move |number| send(address, number)), Instant::now());
        for step in 1..=RELOADS {
            switch_to(self.url_at(step).await).await;
            load.progress().await;
        }
        let (tally, took) = (load.stop().await, began.elapsed());
        self.wait_for_connections(POOL).await;

        let mut rows = Vec::<String>::new();
        for database in DATABASES {
            let select = sqlx::query_scalar::<_, String>("select text from notes");
            let notes = select.fetch_all(&mut self.open(database).await).await.unwrap();
            assert!(!notes.is_empty(), "nothing was written to {database}");
            rows.extend(notes);
        }
        let stored = HashSet::<&String>::from_iter(&rows);
        let found = tally.answers.iter().filter(|note| stored.contains(note)).count();
        let damage = Damage {
            failed_requests: tally.failures.len(),
            lost_rows: tally.answers.len() - found,
            stray_rows: rows.len() - found,
        };
        let requests = tally.answers.len() + tally.failures.len();
        println!("{name}: {RELOADS} reloads in {took:.0?}, {requests} requests: {damage:?}");
        HashSet::<&String>::from_iter(&tally.failures).iter().for_each(|it| println!("  {it}"));
        damage
    }
}

#[lifespan]
struct App {
    #[input]
    vault: Arc<Mutex<String>>,
    #[resource(acquire = vault.lock().unwrap().clone(), reload)]
    url: String,
    #[resource(acquire = connect(url).await?, release = db.close().await, on_change = rebuild)]
    db: PgPool,
    #[per_request(
        acquire = db.begin().await?,
        release = if outcome.is_success() { tx.commit().await? } else { tx.rollback().await? },
    )]
    tx: Transaction<'static, Postgres>,
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; .ci/reloading runs it"]
async fn reloads_fail_no_request_lose_no_row_and_leave_one_pool() {
    async fn add(mut tx: app::Tx<'_>, note: String) -> impl axum::response::IntoResponse + use<> {
        answer(insert(&mut tx, &note).await)
    }
    let mut cluster = Cluster::start().await;
    let (vault, (tell, link)) = (Arc::new(Mutex::new(cluster.url_at(0).await)), oneshot::channel());
    let server = Server::with(ANY_PORT, |link| {
        tell.send(link).unwrap();
        Router::new().route("/", post(add)).with_state::<()>(link)
    });
    let served = Served::start(App::builder(vault.clone()), server).await;
    let link = link.await.unwrap();

    let reload = async |url| {
        *vault.lock().unwrap() = url;
        assert!(link.reload().await.unwrap().fields().eq(["url", "db"]));
    };
    let damage = cluster.rotate("lifespan", served.address, reload).await;
    assert_eq!(damage, Damage { failed_requests: 0, lost_rows: 0, stray_rows: 0 });
    served.stop().await;
    cluster.wait_for_connections(0).await;
}

/// Also shows that the load of the test above would notice a pool that closes too soon.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; .ci/reloading runs it"]
async fn an_arc_swap_that_closes_the_old_pool_fails_requests() {
    async fn add(
        State(db): State<Arc<ArcSwap<PgPool>>>,
        note: String,
    ) -> impl axum::response::IntoResponse {
        let write = async {
            let mut tx = db.load_full().begin().await?;
            insert(&mut tx, &note).await?;
            tx.commit().await
        };
        answer(write.await)
    }
    let mut cluster = Cluster::start().await;
    let db = Arc::new(ArcSwap::from_pointee(connect(&cluster.url_at(0).await).await.unwrap()));
    let listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let (address, router) = (listener.local_addr().unwrap(), Router::new().route("/", post(add)));
    tokio::spawn(axum::serve(listener, router.with_state(db.clone())).into_future());

    let swap = async |url: String| db.swap(Arc::new(connect(&url).await.unwrap())).close().await;
    let damage = cluster.rotate("ArcSwap", address, swap).await;
    assert!(damage.failed_requests > 0 && damage.lost_rows == 0, "{damage:?}");
}
