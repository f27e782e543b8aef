//! A transaction for each request.

use lifespan::{BoxError, Outcome, RequestProvider};
use sqlx::{Database, Executor, Pool, SqlSafeStr, SqlStr, Transaction};
use tracing::Instrument;

use crate::shared::opaque_debug;

/// Provides a `Transaction<'static, DB>` to a `#[per_request]` field.
///
/// It is committed before a successful response is sent, and rolled back after any other outcome.
/// On PostgreSQL a failed statement aborts the transaction, and the commit then stores nothing, so
/// do not answer with a success after one.
///
/// ```
/// use axum::http::StatusCode;
/// use lifespan_resources::sqlx::{sqlite, transaction};
/// use sqlx::{Sqlite, SqlitePool, Transaction};
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = sqlite("sqlite::memory:"))]
///     db: SqlitePool,
///     #[per_request(with = transaction(db))]
///     tx: Transaction<'static, Sqlite>,
/// }
///
/// async fn clear(mut tx: app::Tx<'_>) -> StatusCode {
///     match sqlx::query("delete from notes").execute(&mut **tx).await {
///         Ok(_) => StatusCode::NO_CONTENT,
///         Err(_) => StatusCode::INTERNAL_SERVER_ERROR,
///     }
/// }
/// # #[tokio::main] async fn main() { App::builder().scope(async |_| ()).await.unwrap() }
/// ```
pub fn transaction<DB: Database>(pool: &Pool<DB>) -> TransactionProvider<DB> {
    TransactionProvider { pool: pool.clone(), begin: None }
}

/// A transaction for each request; see [`transaction`] for an example.
#[must_use]
pub struct TransactionProvider<DB: Database> {
    pool: Pool<DB>,
    begin: Option<SqlStr>,
}

opaque_debug!(TransactionProvider<DB: Database>);

impl<DB: Database> TransactionProvider<DB> {
    /// Begins with this statement, such as `BEGIN IMMEDIATE` or `BEGIN READ ONLY`.
    pub fn begin_with(self, statement: impl SqlSafeStr) -> Self {
        Self { begin: Some(statement.into_sql_str()), ..self }
    }
}

impl<DB: Database> RequestProvider for TransactionProvider<DB>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
{
    type Value = Transaction<'static, DB>;

    const CANCEL_SAFE: bool = true;

    async fn acquire(&self) -> Result<Self::Value, BoxError> {
        // `Pool::begin` in two halves. Dropping the first only gives up a place in the queue.
        // Dropping the second would put a MySQL connection back inside its transaction, so it gets
        // a task. If nobody takes that task's transaction, its drop rolls it back.
        let connection = self.pool.acquire().await?;
        let begin = Transaction::begin(connection, self.begin.clone());
        Ok(tokio::spawn(begin.in_current_span()).await??)
    }

    async fn release(
        &self,
        mut transaction: Self::Value,
        outcome: Outcome,
    ) -> Result<(), BoxError> {
        if !outcome.is_success() {
            return Ok(transaction.rollback().await?);
        }
        // After a failed statement, PostgreSQL answers a COMMIT with a rollback and no error. It
        // refuses any other statement.
        if DB::NAME == "PostgreSQL" {
            (&mut *transaction).execute("select 1").await?;
        }
        Ok(transaction.commit().await?)
    }
}
