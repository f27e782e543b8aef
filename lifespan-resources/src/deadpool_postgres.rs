//! A pool of tokio-postgres connections.

use std::time::Duration;

use deadpool::managed::Manager as _;
use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::{Manager, Pool, PoolBuilder, PoolError, Runtime, TimeoutType, Timeouts};
use lifespan::{BoxError, Cx, Provider};

use crate::shared::one_use::OneUse;
use crate::shared::{opaque_debug, url};

/// deadpool's own default is to wait for ever.
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(5));

/// deadpool does not tell when a connection comes back.
const POLL_EVERY: Duration = Duration::from_millis(10);

/// Provides a `deadpool_postgres::Pool` without TLS.
///
/// ```
/// use lifespan_resources::deadpool_postgres::pool;
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = pool("postgres://localhost/notes").options(|pool| pool.max_size(20)))]
///     db: deadpool_postgres::Pool,
/// }
/// # fn main() {}
/// ```
pub fn pool(url: impl AsRef<str>) -> PoolProvider {
    match url::parse(url.as_ref(), &["postgres", "postgresql"]) {
        Ok(config) => from_manager(Manager::new(config, NoTls)),
        Err(error) => PoolProvider(Err(error)),
    }
}

/// Provides a pool from deadpool's own manager, which has the TLS connector and the settings.
///
/// ```
/// use deadpool_postgres::{Manager, Pool, tokio_postgres::NoTls};
/// use lifespan_resources::deadpool_postgres::from_manager;
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = from_manager(Manager::new("host=/run/postgresql".parse()?, NoTls)))]
///     db: Pool,
/// }
/// # fn main() {}
/// ```
pub fn from_manager(manager: Manager) -> PoolProvider {
    let timeouts = Timeouts { wait: TIMEOUT, create: TIMEOUT, recycle: TIMEOUT };
    let builder = Pool::builder(manager).runtime(Runtime::Tokio1).timeouts(timeouts);
    PoolProvider(Ok(OneUse::new(builder)))
}

/// A pool of deadpool-postgres; see [`pool`] for an example.
///
/// - The acquire opens a connection, and fails with the cause.
/// - The check runs a query. If the pool is busy, it opens a connection of its own.
/// - The release waits for the connections that are checked out, which `Pool::close` does not.
#[must_use]
pub struct PoolProvider(Result<OneUse<PoolBuilder>, String>);

opaque_debug!(PoolProvider);

impl PoolProvider {
    /// Changes the pool's options. They are deadpool's defaults, but each timeout is 5 s.
    pub fn options(self, change: impl FnOnce(PoolBuilder) -> PoolBuilder) -> Self {
        Self(self.0.map(|builder| builder.map(change)))
    }
}

impl Provider for PoolProvider {
    type Value = Pool;

    async fn acquire(&self, _: &Cx<'static>) -> Result<Pool, BoxError> {
        let pool = self.0.as_ref().map_err(String::clone)?.take()?.build()?;
        drop(pool.get().await.map_err(cause)?);
        Ok(pool)
    }

    async fn check(&self, pool: &Pool) -> Result<(), BoxError> {
        let no_wait = Timeouts { wait: Some(Duration::ZERO), ..pool.timeouts() };
        let error = match pool.timeout_get(&no_wait).await {
            // By default `get` does not ask the server about a connection that it reuses.
            Ok(client) => return Ok(client.batch_execute("select 1").await?),
            Err(PoolError::Timeout(TimeoutType::Wait)) => match pool.manager().create().await {
                Ok(_) => return Ok(()),
                Err(error) => error,
            },
            Err(PoolError::Backend(error)) => error,
            Err(error) => return Err(error.into()),
        };
        // The server answered. It may have no room for more than the pool's connections.
        if error.as_db_error().is_some() && pool.status().size > 0 {
            return Ok(());
        }
        Err(error.into())
    }

    async fn release(&self, pool: Pool) -> Result<(), BoxError> {
        pool.close();
        loop {
            // `close` misses an idle connection that was promised to a waiter.
            pool.retain(|_, _| false);
            let status = pool.status();
            if status.size == 0 && status.waiting == 0 {
                return Ok(());
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    }
}

/// deadpool's wrapper only repeats the message of tokio-postgres.
fn cause(error: PoolError) -> BoxError {
    match error {
        PoolError::Backend(error) => error.into(),
        error => error.into(),
    }
}
