//! A job and a service that share one lifespan: the job starts only the database.
//!
//! ```text
//! cargo run --example migration_job migrate
//! cargo run --example migration_job serve
//! ```

use anyhow::{bail, ensure};
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use lifespan::axum::Server;
use lifespan::{Link, lifespan};
use sqlx::SqlitePool;

const MIGRATIONS: [&str; 2] = [
    "create table users (name text not null); pragma user_version = 1",
    "alter table users add email text; pragma user_version = 2",
];

#[lifespan]
struct Database {
    #[input]
    url: String,

    #[resource(acquire = SqlitePool::connect(url).await?, release = pool.close().await)]
    pool: SqlitePool,
}

impl Database {
    async fn pending(&self) -> sqlx::Result<&'static [&'static str]> {
        let done: u32 = sqlx::query_scalar("pragma user_version").fetch_one(self.pool()).await?;
        Ok(MIGRATIONS.get(done as usize..).unwrap_or_default())
    }

    async fn migrate(&self) -> sqlx::Result<()> {
        for migration in self.pending().await? {
            let mut tx = self.pool().begin().await?;
            sqlx::raw_sql(*migration).execute(&mut *tx).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    async fn ensure_migrated(&self) -> anyhow::Result<()> {
        ensure!(self.pending().await?.is_empty(), "the schema is old; run `migrate` first");
        Ok(())
    }
}

#[lifespan]
struct Service {
    #[input]
    url: String,

    #[mount(with = Database::builder(url.clone()))]
    database: Database,

    #[hook(on_startup = database.ensure_migrated().await?)]
    schema: (),
}

/// The child's extractor works in the parent's router.
async fn count_emails(pool: database::Pool<'_>) -> Result<String, StatusCode> {
    let count = sqlx::query_scalar::<_, i64>("select count(email) from users").fetch_one(&*pool);
    Ok(count.await.or(Err(StatusCode::INTERNAL_SERVER_ERROR))?.to_string())
}

fn router() -> Router<Link<Service>> {
    Router::new().route("/emails", get(count_emails))
}

#[lifespan::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();
    let url = String::from("sqlite:users.db?mode=rwc");
    match std::env::args().nth(1).as_deref() {
        Some("migrate") => Database::builder(url).run(async |db| db.migrate().await).await??,
        Some("serve") => {
            Service::builder(url).serve(Server::new("127.0.0.1:3000", router())).await?
        }
        _ => bail!("say `migrate` or `serve`"),
    }
    Ok(())
}

#[tokio::test]
async fn the_service_starts_only_after_the_job_has_run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let url = format!("sqlite:{}/users.db?mode=rwc", folder.path().display());
    let emails = || {
        lifespan::testing::client(Service::builder(url.clone()), router(), async |client, _| {
            client.get("/emails").await.text()
        })
    };

    assert!(emails().await.unwrap_err().to_string().contains("run `migrate` first"));
    Database::builder(url.clone()).scope(async |db| db.migrate().await).await??;
    assert_eq!(emails().await?, "0");
    Ok(())
}
