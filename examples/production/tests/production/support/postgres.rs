use std::sync::atomic::{AtomicU32, Ordering};
use std::time::UNIX_EPOCH;

use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection};

/// A new database on the shared server. It is not dropped, so use a server that is thrown away.
pub struct Postgres {
    server: PgConnectOptions,
    name: String,
}

impl Postgres {
    pub async fn new() -> Self {
        static CREATED: AtomicU32 = AtomicU32::new(0);

        let url = std::env::var("TEST_POSTGRES_URL");
        let server = url.expect("TEST_POSTGRES_URL is not set; run .ci/resources").parse().unwrap();
        let now = UNIX_EPOCH.elapsed().unwrap().as_micros();
        let name = format!("notes_{now}_{}", CREATED.fetch_add(1, Ordering::Relaxed));
        let create = sqlx::raw_sql(AssertSqlSafe(format!("create database {name}")));
        create.execute(&mut PgConnection::connect_with(&server).await.unwrap()).await.unwrap();
        Self { server, name }
    }

    pub fn url(&self) -> String {
        self.options().to_url_lossy().into()
    }

    pub async fn connect(&self) -> PgConnection {
        self.options().connect().await.unwrap()
    }

    pub async fn execute(&self, sql: &'static str) {
        sqlx::raw_sql(sql).execute(&mut self.connect().await).await.unwrap();
    }

    pub async fn notes(&self) -> Vec<(i64, String)> {
        let mut connection = self.connect().await;
        let select = sqlx::query_as("select id, text from notes order by id");
        let notes = select.fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        notes
    }

    pub async fn count(&self, query: &'static str) -> i64 {
        sqlx::query_scalar(query).fetch_one(&mut self.connect().await).await.unwrap()
    }

    pub async fn outbox(&self) -> i64 {
        self.count("select count(*) from outbox").await
    }

    pub async fn connections(&self) -> i64 {
        self.statistic(
            "select count(*) from pg_stat_activity where datname = $1 and usename is not null",
        )
        .await
    }

    pub async fn waiting_for_a_lock(&self) -> i64 {
        self.statistic(
            "select count(*) from pg_stat_activity where datname = $1 and wait_event_type = 'Lock'",
        )
        .await
    }

    /// Sessions that ended with a dropped socket, and not with a goodbye.
    pub async fn abandoned_sessions(&self) -> i64 {
        self.statistic("select sessions_abandoned from pg_stat_database where datname = $1").await
    }

    /// Closes the database's connections and refuses new ones, or lets them in again.
    pub async fn set_open(&self, open: bool) {
        let alter = format!("alter database {} allow_connections {open}", self.name);
        let mut server = self.server.connect().await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(alter)).execute(&mut server).await.unwrap();
        if !open {
            self.statistic(
                "select count(pg_terminate_backend(pid)) from pg_stat_activity where datname = $1",
            )
            .await;
        }
    }

    /// Asks from another database, so that asking changes nothing.
    async fn statistic(&self, query: &'static str) -> i64 {
        let mut server = self.server.connect().await.unwrap();
        sqlx::query_scalar(query).bind(&self.name).fetch_one(&mut server).await.unwrap()
    }

    fn options(&self) -> PgConnectOptions {
        self.server.clone().database(&self.name)
    }
}
