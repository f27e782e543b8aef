//! The pool.

use std::time::Duration;

use lifespan::{BoxError, Cx, Provider};
use sqlx::pool::{PoolConnection, PoolOptions};
use sqlx::{ConnectOptions, Connection, Database, Pool};

use crate::shared::{opaque_debug, url};

/// sqlx's own 30 s would outlast the time that a request gets at a stop.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);

type Target<DB> = <<DB as Database>::Connection as Connection>::Options;

/// Provides a `PgPool`.
///
/// ```
/// use lifespan_resources::sqlx::postgres;
///
/// #[lifespan::lifespan]
/// struct App {
///     #[input]
///     url: String,
///     #[resource(with = postgres(url).options(|pool| pool.max_connections(20)), retry = 4)]
///     db: sqlx::PgPool,
/// }
/// # fn main() {}
/// ```
#[cfg(feature = "postgres")]
pub fn postgres(url: impl AsRef<str>) -> PoolProvider<sqlx::Postgres> {
    PoolProvider::new(url::parse(url.as_ref(), sqlx::Postgres::URL_SCHEMES))
}

/// Provides a `MySqlPool`, for MySQL or MariaDB.
///
/// ```
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = lifespan_resources::sqlx::mysql("mysql://localhost/notes"))]
///     db: sqlx::MySqlPool,
/// }
/// # fn main() {}
/// ```
#[cfg(feature = "mysql")]
pub fn mysql(url: impl AsRef<str>) -> PoolProvider<sqlx::MySql> {
    PoolProvider::new(url::parse(url.as_ref(), sqlx::MySql::URL_SCHEMES))
}

/// Provides a `SqlitePool`. A database in memory lasts until the release, even while the pool has
/// no connection.
///
/// ```
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = lifespan_resources::sqlx::sqlite("sqlite::memory:"))]
///     db: sqlx::SqlitePool,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::BoxError> {
/// App::builder().scope(async |app| sqlx::query("select 1").execute(app.db()).await).await??;
/// # Ok(()) }
/// ```
#[cfg(feature = "sqlite")]
pub fn sqlite(url: impl AsRef<str>) -> PoolProvider<sqlx::Sqlite> {
    let url = url.as_ref();
    // sqlx would take another database's URL for the name of a file.
    let target = match url.contains("://") && !url.starts_with("sqlite:") {
        true => Err(url::invalid("it must begin with sqlite:")),
        false => url.parse().map_err(url::invalid),
    };
    let in_memory = url.contains(":memory:") || url.contains("mode=memory");
    PoolProvider { in_memory, ..PoolProvider::new(target) }
}

/// Provides a pool from sqlx's own connect options, in place of a URL.
///
/// ```
/// use sqlx::postgres::PgConnectOptions;
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = lifespan_resources::sqlx::pool(PgConnectOptions::new().database("notes")))]
///     db: sqlx::PgPool,
/// }
/// # fn main() {}
/// ```
pub fn pool<DB, O>(options: O) -> PoolProvider<DB>
where
    O: ConnectOptions<Connection: Connection<Database = DB>>,
    DB: Database<Connection: Connection<Options = O>>,
{
    // SQLite's options have no getter for this.
    let shows = |text| format!("{options:?}").contains(text);
    let in_memory = DB::NAME == "SQLite" && (shows("in_memory: true") || shows(":memory:"));
    PoolProvider { in_memory, ..PoolProvider::new(Ok(options)) }
}

/// A pool of sqlx; see [`pool`] for an example.
///
/// - The acquire fails at once, with the cause. A pool alone says only that it timed out.
/// - The check never waits behind requests. If no connection is idle, it opens one of its own.
/// - The release waits for the connections that are checked out, and closes them all.
#[must_use]
pub struct PoolProvider<DB: Database> {
    target: Result<Target<DB>, String>,
    options: PoolOptions<DB>,
    in_memory: bool,
}

opaque_debug!(PoolProvider<DB: Database>);

impl<DB: Database> PoolProvider<DB> {
    fn new(target: Result<Target<DB>, String>) -> Self {
        let options = PoolOptions::new().acquire_timeout(ACQUIRE_TIMEOUT);
        Self { target, options, in_memory: false }
    }

    /// Changes the pool's options. They are sqlx's defaults, but for an `acquire_timeout` of 5 s.
    pub fn options(self, change: impl FnOnce(PoolOptions<DB>) -> PoolOptions<DB>) -> Self {
        Self { options: change(self.options), ..self }
    }
}

impl<DB: Database> Provider for PoolProvider<DB> {
    type Value = Pool<DB>;

    async fn acquire(&self, cx: &Cx<'static>) -> Result<Pool<DB>, BoxError> {
        let target = self.target.clone()?;
        // A pool would try a refused connection again until its timeout, and hide the cause.
        let first = DB::Connection::connect_with(&target).await?;
        if self.in_memory {
            // SQLite deletes such a database when its last connection closes.
            cx.defer(async move { first.close().await });
        } else {
            first.close().await?;
        }
        Ok(self.options.clone().connect_with(target).await?)
    }

    async fn check(&self, pool: &Pool<DB>) -> Result<(), BoxError> {
        if pool.is_closed() {
            return Err(sqlx::Error::PoolClosed.into());
        }
        let busy = match pool.try_acquire() {
            Some(idle) => match ping(idle).await {
                Ok(()) => return Ok(()),
                // It may date from before a restart of the server.
                Err(_) => false,
            },
            None => pool.size() > 0,
        };
        match DB::Connection::connect_with(&pool.connect_options()).await {
            Ok(connection) => Ok(connection.close().await?),
            // The server answered. It may have no room for more than the pool's connections.
            Err(sqlx::Error::Database(_)) if busy => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn release(&self, pool: Pool<DB>) -> Result<(), BoxError> {
        pool.close().await;
        Ok(())
    }
}

/// Gives the connection back only if it answers. The pool pings whatever comes back, with no
/// timeout, so `close` would wait for a server that hangs.
async fn ping<DB: Database>(connection: PoolConnection<DB>) -> sqlx::Result<()> {
    struct DiscardOnDrop<DB: Database>(Option<PoolConnection<DB>>);

    impl<DB: Database> Drop for DiscardOnDrop<DB> {
        fn drop(&mut self) {
            drop(self.0.take().map(PoolConnection::detach));
        }
    }

    let mut guard = DiscardOnDrop(None);
    guard.0.insert(connection).ping().await?;
    if let Some(mut connection) = guard.0.take() {
        // A drop would do this in a task, which the check's timeout could not cancel.
        connection.return_to_pool().await;
    }
    Ok(())
}
