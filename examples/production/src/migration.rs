//! The schema: a job that applies it, and the service's check that the job has run.

use anyhow::{Context, ensure};
use lifespan::lifespan;
use lifespan_resources::opentelemetry::{Traces, traces};
use lifespan_resources::sqlx::postgres;
use opentelemetry_otlp::SpanExporter;
use sqlx::migrate::{self, MigrateError, MigrationType, Migrator};
use sqlx::{Connection, PgPool, SqlStr};

use crate::config::Shared;

const MIGRATIONS: [(i64, &str, &str); 1] =
    [(1, "notes", include_str!("../migrations/1_notes.sql"))];

#[lifespan(module = job)]
pub struct Migration {
    #[input]
    config: Shared,

    #[resource(with = traces(SpanExporter::builder().with_http().build()?), when = config.exports_spans)]
    _traces: Option<Traces>,

    #[resource(with = postgres(&config.database_url), retry = 4)]
    pool: PgPool,
}

impl Migration {
    /// Two jobs at once are safe: sqlx makes them take turns on an advisory lock.
    #[tracing::instrument(name = "migrate", skip_all)]
    pub async fn apply(&self) -> Result<(), MigrateError> {
        // Out of the pool, whose `close` could wait for a statement that a signal has cancelled.
        let mut connection = self.pool().acquire().await?.detach();
        migrator().run(&mut connection).await?;
        Ok(connection.close().await?)
    }
}

/// A newer schema is accepted, since old replicas still start during a rollout or a rollback.
pub(crate) async fn ensure_applied(pool: &PgPool) -> anyhow::Result<()> {
    const ADVICE: &str = "run `notes migrate` first";
    let [.., (needed, ..)] = MIGRATIONS;
    let newest = sqlx::query_scalar("select coalesce(max(version), 0) from _sqlx_migrations");
    let applied: i64 = newest
        .fetch_one(pool)
        .await
        .with_context(|| format!("cannot read the schema's version; {ADVICE}"))?;
    ensure!(applied >= needed, "the schema is at version {applied}, not {needed}; {ADVICE}");
    Ok(())
}

/// `sqlx::migrate!()` gives the same, at the price of building sqlx a second time for its macros.
fn migrator() -> Migrator {
    let migrations = MIGRATIONS.map(|(version, name, sql)| {
        let sql = SqlStr::from_static(sql);
        migrate::Migration::new(version, name.into(), MigrationType::Simple, sql, false)
    });
    let mut migrator = Migrator::with_migrations(migrations.into());
    migrator.set_ignore_missing(true);
    migrator
}
