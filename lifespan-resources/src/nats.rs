//! A NATS client that is flushed at its release.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, ConnectOptions, Request, RequestErrorKind, ServerAddr};
use futures_util::StreamExt;
use lifespan::{BoxError, Cx, Provider};
use percent_encoding::percent_decode_str;
use tokio::time::{Instant, timeout};

use crate::shared::{opaque_debug, url};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The client gives up on a silent server after a few pings. Its own interval is a minute.
const PING_INTERVAL: Duration = Duration::from_secs(5);

/// Provides an `async_nats::Client`.
///
/// `urls` is one URL, or several with commas between them. The user and password, or the token, of
/// the first that has any are used for all.
///
/// ```
/// use lifespan_resources::nats;
///
/// #[lifespan::lifespan]
/// struct App {
///     #[input]
///     url: String,
///     #[resource(with = nats::client(url).options(|client| client.name("orders")), retry = 4)]
///     broker: async_nats::Client,
/// }
/// # fn main() {}
/// ```
pub fn client(urls: impl AsRef<str>) -> ClientProvider {
    let mut options = ConnectOptions::new().ping_interval(PING_INTERVAL);
    let servers = split(urls.as_ref()).iter().map(|url| parse(url)).collect::<Result<Vec<_>, _>>();
    // async-nats ignores the credentials in a URL.
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut credentials =
        servers.iter().flatten().filter_map(|server| Some((server.username()?, server.password())));
    match credentials.next() {
        Some((user, Some(password))) => {
            options = options.user_and_password(decode(user), decode(password));
        }
        Some((token, None)) => options = options.token(decode(token)),
        None => {}
    }
    let servers = servers.and_then(|all| all.into_iter().map(without_credentials).collect());
    ClientProvider { servers, options, flush_timeout: FLUSH_TIMEOUT }
}

/// A password may have a comma, so if any URL has one, only a comma before a scheme separates.
fn split(urls: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    for part in urls.split(',') {
        match found.last_mut() {
            Some(last) if urls.contains('@') && !part.contains("://") => last.extend([",", part]),
            _ => found.push(part.trim().into()),
        }
    }
    found
}

fn parse(url: &str) -> Result<ServerAddr, String> {
    let scheme = if url.contains("://") { "" } else { "nats://" };
    url::parse(&format!("{scheme}{url}"), &["nats", "tls", "ws", "wss"])
}

/// async-nats logs a server's whole URL at the debug level.
fn without_credentials(server: ServerAddr) -> Result<ServerAddr, String> {
    let mut url = server.into_inner();
    let cleared = url.set_password(None).and(url.set_username(""));
    cleared.map_err(|()| url::invalid("it has no host"))?;
    ServerAddr::from_url(url).map_err(url::invalid)
}

/// A NATS client; see [`client`] for an example.
///
/// - The check fails while the client is reconnecting.
/// - The release waits until the server has everything that was published, and then closes the
///   connection for all clones. It fails if the server does not answer in time.
///
/// Core NATS can still lose a message when a connection breaks. For one that must arrive, use
/// JetStream and await the acknowledgement.
#[must_use]
pub struct ClientProvider {
    servers: Result<Vec<ServerAddr>, String>,
    options: ConnectOptions,
    flush_timeout: Duration,
}

opaque_debug!(ClientProvider);

impl ClientProvider {
    /// Changes the client's options. They are its defaults, but for a ping every 5 s.
    pub fn options(self, change: impl FnOnce(ConnectOptions) -> ConnectOptions) -> Self {
        Self { options: change(self.options), ..self }
    }

    /// How long the release waits for the server. The default is 2 s.
    pub fn flush_timeout(self, flush_timeout: Duration) -> Self {
        Self { flush_timeout, ..self }
    }
}

impl Provider for ClientProvider {
    type Value = Client;

    async fn acquire(&self, _: &Cx<'static>) -> Result<Client, BoxError> {
        Ok(self.options.clone().connect(self.servers.clone()?).await?)
    }

    async fn check(&self, client: &Client) -> Result<(), BoxError> {
        match client.connection_state() {
            State::Connected => Ok(()),
            _ => Err("the client is not connected to a NATS server".into()),
        }
    }

    async fn release(&self, client: Client) -> Result<(), BoxError> {
        let limit = self.flush_timeout;
        let began = Instant::now();
        let delivered = deliver(&client, limit).await;
        // `drain` only queues a command, but the queue is full if the server has long been away.
        let _ = timeout(limit.saturating_sub(began.elapsed()), client.drain()).await;
        match delivered {
            true => Ok(()),
            false => Err(format!(
                "the NATS server did not answer within {limit:?}, so the last messages may be lost"
            )
            .into()),
        }
    }
}

/// `flush` waits only for the socket. The server handles a connection's messages in order, so its
/// answer to a later request shows that it has them all.
async fn deliver(client: &Client, limit: Duration) -> bool {
    let began = Instant::now();
    if !matches!(timeout(limit, client.flush()).await, Ok(Ok(()))) {
        return false;
    }
    let statistics = client.statistics();
    let received = statistics.in_bytes.load(Relaxed);
    let answered = async {
        // If someone listens to every subject, the server does not say that nobody does. Then our
        // own copy of the message is the answer.
        let inbox = client.new_inbox();
        let Ok(mut echo) = client.subscribe(inbox.clone()).await else { return false };
        tokio::select! {
            Some(_) = echo.next() => true,
            answer = client.send_request(inbox, Request::new().timeout(None)) => {
                answer.err().is_none_or(|error| error.kind() == RequestErrorKind::NoResponders)
            }
        }
    };
    // If this user may not use inboxes, the answer is an error that no request receives.
    let has_heard_anything = |_| statistics.in_bytes.load(Relaxed) > received;
    timeout(limit.saturating_sub(began.elapsed()), answered)
        .await
        .unwrap_or_else(has_heard_anything)
}
