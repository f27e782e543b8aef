//! Claims in a table, so that one replica runs each instant of a task.

use std::time::SystemTime;

use lifespan::{BoxError, Claim};
use sqlx::pool::PoolConnection;
use sqlx::{Database, Encode, Executor, FromRow, IntoArguments, Pool, Type};
use tracing::Instrument;

use super::dialect::Dialect;
use crate::shared::claim::{KEEP_MS, Key, WINDOW_MS};
use crate::shared::opaque_debug;

/// The SQLSTATE that asks for a statement to be sent again. MySQL gives it after a deadlock, and
/// PostgreSQL to the loser of a race if the default isolation is above `read committed`.
const TRY_AGAIN: &str = "40001";
const MOST_RETRIES: u32 = 5;

/// Gives a task's `claim` on PostgreSQL, MySQL or SQLite. Replicas share their runs if they give
/// the same `service`, which is any name of up to 255 bytes.
///
/// ```
/// use lifespan_resources::sqlx::{claims, sqlite};
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = sqlite("sqlite::memory:"))]
///     db: sqlx::SqlitePool,
///     #[task(run = println!("one replica an hour"), every = "1h", claim = claims(db, "notes"))]
///     report: lifespan::Task,
/// }
/// # #[tokio::main] async fn main() { App::builder().scope(async |_| ()).await.unwrap() }
/// ```
pub fn claims<DB: Database>(pool: &Pool<DB>, service: impl AsRef<str>) -> Claims<DB> {
    Claims { pool: pool.clone(), service: service.as_ref().into() }
}

/// Claims in the table `lifespan_claims_v1`; see [`claims`] for an example.
///
/// - The first claim makes the table. If it exists, the rights to `select`, `insert` and `delete`
///   are enough.
/// - An instant that is more than a day from the database's clock is an error.
/// - Whoever is granted a claim deletes those that are over 25 hours old, of any service.
#[must_use]
pub struct Claims<DB: Database> {
    pool: Pool<DB>,
    service: String,
}

opaque_debug!(Claims<DB: Database>);

impl<DB: Dialect> Claim for Claims<DB>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    DB::Arguments: IntoArguments<DB>,
    for<'q> i64: Encode<'q, DB> + Type<DB>,
    for<'q> String: Encode<'q, DB> + Type<DB>,
    for<'r> (i64,): FromRow<'r, DB::Row>,
{
    async fn claim(&self, task: &str, instant: SystemTime) -> Result<bool, BoxError> {
        let key = Key::new(&self.service, task, instant)?;
        let mut connection = self.pool.acquire().await?;
        let (mut creation, mut retries) = (None, 0);
        let inserted = loop {
            // The statement itself looks at the clock, so no pause can come between the two.
            let insert = sqlx::query(DB::INSERT)
                .bind(key.instant)
                .bind(key.service.to_owned())
                .bind(key.task.to_owned())
                .bind(key.instant.saturating_sub(WINDOW_MS))
                .bind(key.instant.saturating_add(WINDOW_MS));
            let error = match insert.execute(&mut *connection).await {
                Ok(result) => break DB::changed_a_row(&result),
                Err(error) => error,
            };
            match error.as_database_error() {
                Some(cause) if cause.is_unique_violation() => return Ok(false),
                Some(cause) if DB::lacks_the_table(cause) => match creation {
                    // PostgreSQL fails this if another replica makes the table at the same moment.
                    // So its error counts only if the table is still missing afterwards.
                    None => creation = Some(connection.execute(DB::CREATE).await),
                    Some(created) => {
                        let cause = created.err().unwrap_or(error);
                        let problem = "the table lifespan_claims_v1 is missing and cannot be made";
                        return Err(format!("{problem}: {cause}").into());
                    }
                },
                Some(cause)
                    if cause.code().as_deref() == Some(TRY_AGAIN) && retries < MOST_RETRIES =>
                {
                    retries += 1;
                }
                _ => return Err(error.into()),
            }
        };
        if inserted {
            // In a task, because a slow delete could make the claim time out, and then nobody
            // would run this instant. The pool's release waits for the task's connection.
            tokio::spawn(forget_old_claims(connection).in_current_span());
        } else {
            key.ensure_near(sqlx::query_scalar(DB::CLOCK).fetch_one(&mut *connection).await?)?;
        }
        Ok(inserted)
    }
}

async fn forget_old_claims<DB: Dialect>(mut connection: PoolConnection<DB>)
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    DB::Arguments: IntoArguments<DB>,
    for<'q> i64: Encode<'q, DB> + Type<DB>,
{
    if let Err(error) = sqlx::query(DB::FORGET).bind(KEEP_MS).execute(&mut *connection).await {
        tracing::warn!(%error, "cannot delete old claims from lifespan_claims_v1");
    }
}
