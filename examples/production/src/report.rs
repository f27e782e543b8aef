//! The nightly job. One replica runs it, whichever claims the night first.

use sqlx::PgPool;

pub async fn log_totals(pool: &PgPool) -> sqlx::Result<()> {
    const TOTALS: &str = "select (select count(*) from notes), (select count(*) from outbox)";

    let (notes, unpublished): (i64, i64) = sqlx::query_as(TOTALS).fetch_one(pool).await?;
    tracing::info!(notes, unpublished, "nightly totals");
    Ok(())
}
