//! A Redis connection that fails fast while the server is away, and then reconnects.

use std::sync::Arc;

use lifespan::{BoxError, Cx, Provider};
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, ErrorKind};
use tokio::sync::Notify;

use crate::shared::{opaque_debug, url};

const SCHEMES: &[&str] =
    &["redis", "rediss", "redis+unix", "unix", "valkey", "valkeys", "valkey+unix"];

/// Provides a `ConnectionManager`.
///
/// ```
/// use redis::{AsyncTypedCommands, aio::ConnectionManager};
///
/// #[lifespan::lifespan]
/// struct App {
///     #[input]
///     url: String,
///     #[resource(with = lifespan_resources::redis::connection(url), on_error = degrade)]
///     cache: Option<ConnectionManager>,
/// }
///
/// // An absent cache and an error are both a miss.
/// async fn greeting(cache: Option<app::Cache<'_>>) -> Option<String> {
///     ConnectionManager::clone(&*cache?).get("greeting").await.ok()?
/// }
/// # fn main() {}
/// ```
pub fn connection(url: impl AsRef<str>) -> ConnectionProvider {
    let server = url::parse::<redis::ConnectionInfo>(url.as_ref(), SCHEMES);
    ConnectionProvider::new(server.and_then(|server| Client::open(server).map_err(url::invalid)))
}

/// Provides a `ConnectionManager` from redis's own client, in place of a URL.
///
/// ```
/// use lifespan_resources::redis::from_client;
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = from_client(redis::Client::open(("localhost", 6379))?))]
///     cache: redis::aio::ConnectionManager,
/// }
/// # fn main() {}
/// ```
pub fn from_client(client: Client) -> ConnectionProvider {
    ConnectionProvider::new(Ok(client))
}

/// A Redis connection; see [`connection`] for an example.
///
/// - While the server is away a command fails at once, and begins one attempt to reconnect. So the
///   first command after an outage fails too, unless a check has come before it.
/// - The check is a `PING`.
/// - The connection closes when its last clone is dropped, so keep clones inside the handler.
#[must_use]
pub struct ConnectionProvider {
    client: Result<Client, String>,
    options: ConnectionManagerConfig,
    /// The manager tries again only after an I/O error, so one refused password is its end.
    refused: Arc<Notify>,
}

opaque_debug!(ConnectionProvider);

impl ConnectionProvider {
    fn new(client: Result<Client, String>) -> Self {
        // Every command would wait through the backoff of the retries, which is over 6 s.
        let options = ConnectionManagerConfig::new().set_number_of_retries(0);
        Self { client, options, refused: Arc::default() }
    }

    /// Changes the manager's options. They are redis's defaults, but with no retries.
    pub fn options(
        self,
        change: impl FnOnce(ConnectionManagerConfig) -> ConnectionManagerConfig,
    ) -> Self {
        Self { options: change(self.options), ..self }
    }
}

impl Provider for ConnectionProvider {
    type Value = ConnectionManager;

    async fn acquire(&self, cx: &Cx<'static>) -> Result<ConnectionManager, BoxError> {
        let connection =
            ConnectionManager::new_with_config(self.client.clone()?, self.options.clone()).await?;
        let (refused, stop) = (self.refused.clone(), cx.stop());
        cx.spawn(async move {
            tokio::select! {
                () = stop => Ok(()),
                () = refused.notified() => Err("Redis has refused the password at a reconnect"),
            }
        });
        Ok(connection)
    }

    async fn check(&self, connection: &ConnectionManager) -> Result<(), BoxError> {
        let (ping, mut connection) = (redis::cmd("PING"), connection.clone());
        let result = match ping.exec_async(&mut connection).await {
            // That may be the result of an old attempt to reconnect. It has begun a new one.
            Err(error) if error.is_io_error() => ping.exec_async(&mut connection).await,
            result => result,
        };
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::AuthenticationFailed) {
            self.refused.notify_one();
        }
        Ok(result?)
    }
}
