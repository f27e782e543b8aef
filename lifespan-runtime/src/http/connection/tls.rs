//! TLS between a connection's socket and HTTP.
//!
//! It sits above `Watched`, so half a record counts as half a request head.

use std::io;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::server::Acceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::drive::MOMENT;
use super::limits::{HttpVersion, check_time};
use super::socket::Watched;
use crate::base::output::log;
use crate::server::Peer;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// actix-web's default for each of its workers.
const HANDSHAKES_PER_CORE: usize = 256;

pub(super) type MaybeTls = Either<Watched, Box<TlsStream<Watched>>>;

#[derive(Default)]
pub(crate) struct TlsSettings {
    pub(crate) config: Option<Arc<ServerConfig>>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_handshakes: Option<usize>,
}

/// What the handshakes of one server share.
pub(crate) struct Tls {
    config: Arc<ServerConfig>,
    timeout: Duration,
    turns: Semaphore,
}

impl TlsSettings {
    pub(crate) fn build(&self, only: Option<HttpVersion>) -> Result<Option<Arc<Tls>>, String> {
        check_time("tls_handshake_timeout", self.timeout)?;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let most = self.max_handshakes.unwrap_or(HANDSHAKES_PER_CORE * cores);
        if most == 0 {
            return Err("`max_tls_handshakes` must be at least 1".into());
        }
        let Some(mut config) = self.config.clone() else { return Ok(None) };
        let offered = &mut Arc::make_mut(&mut config).alpn_protocols;
        for (version, name) in [(HttpVersion::Http2, "h2"), (HttpVersion::Http1, "http/1.1")] {
            let name = Vec::from(name);
            if only.is_some_and(|only| only != version) {
                offered.retain(|other| *other != name);
            } else if !offered.contains(&name) {
                offered.push(name);
            }
        }
        let timeout = self.timeout.unwrap_or(HANDSHAKE_TIMEOUT);
        let turns = Semaphore::new(most.min(Semaphore::MAX_PERMITS));
        Ok(Some(Arc::new(Tls { config, timeout, turns })))
    }
}

impl Tls {
    /// A handshake takes its turn only once the client's hello is there, so silent clients use none.
    async fn accept(&self, socket: Watched) -> io::Result<TlsStream<Watched>> {
        let hello = LazyConfigAcceptor::new(Acceptor::default(), socket).await?;
        let _turn = self.turns.acquire().await;
        tokio::select! {
            biased;
            shaken = hello.into_stream(self.config.clone()) => shaken,
            () = self.turn_is_wanted() => Err(io::Error::other("too many handshakes")),
        }
    }

    /// Without this, clients that stall after their hello would keep out all others.
    async fn turn_is_wanted(&self) {
        sleep(MOMENT).await;
        while self.turns.available_permits() > 0 {
            sleep(MOMENT / 4).await;
        }
    }
}

/// Shakes hands if the server has TLS. `None` if that fails or takes too long.
pub(crate) async fn open(
    socket: Watched,
    peer: Peer,
    tls: Option<&Tls>,
) -> Option<(MaybeTls, Peer)> {
    let Some(tls) = tls else { return Some((Either::Left(socket), peer)) };
    // Boxed, so that a connection's task is not as large as a handshake for all its life.
    let stream = Box::pin(handshake(tls, socket)).await?;
    let (socket, session) = stream.get_ref();
    socket.activity.http2.set(session.alpn_protocol() == Some(b"h2"));
    let mut peer = peer;
    peer.certificates = session.peer_certificates().map(Arc::from);
    Some((Either::Right(stream), peer))
}

async fn handshake(tls: &Tls, socket: Watched) -> Option<Box<TlsStream<Watched>>> {
    let activity = socket.activity.clone();
    let stop = async {
        tokio::select! {
            () = activity.context.closing() => {}
            () = activity.until(|activity| activity.retired.get()) => {}
        }
        sleep(MOMENT).await;
    };
    let shaken = tokio::select! {
        biased;
        shaken = timeout(tls.timeout, tls.accept(socket)) => shaken,
        () = stop => return None,
    };
    shaken
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
        .inspect_err(|error| log!(debug, %error, "TLS handshake failed"))
        .ok()
        .map(Box::new)
}
