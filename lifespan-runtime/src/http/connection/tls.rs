//! TLS between a connection's socket and HTTP.
//!
//! It sits above `Watched`, so half a record counts as half a request head.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::drive::MOMENT;
use super::socket::Watched;
use crate::base::output::log;
use crate::server::Peer;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) type Transport = Either<Watched, Box<TlsStream<Watched>>>;

pub(crate) fn acceptor(mut config: Arc<ServerConfig>) -> TlsAcceptor {
    if config.alpn_protocols.is_empty() {
        Arc::make_mut(&mut config).alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    }
    config.into()
}

/// Shakes hands if the server has TLS. `None` if that fails or takes too long.
pub(crate) async fn open(
    socket: Watched,
    peer: Peer,
    acceptor: Option<&TlsAcceptor>,
) -> Option<(Transport, Peer)> {
    let Some(acceptor) = acceptor else { return Some((Either::Left(socket), peer)) };
    // Boxed, so that a connection's task is not as large as a handshake for all its life.
    let stream = Box::pin(handshake(acceptor, socket)).await?;
    let (socket, session) = stream.get_ref();
    socket.activity.http2.set(session.alpn_protocol() == Some(b"h2"));
    let mut peer = peer;
    peer.certificates = session.peer_certificates().map(Arc::from);
    Some((Either::Right(stream), peer))
}

async fn handshake(acceptor: &TlsAcceptor, socket: Watched) -> Option<Box<TlsStream<Watched>>> {
    let closing = socket.activity.context.closing();
    let stop = async {
        closing.await;
        sleep(MOMENT).await;
    };
    let shaken = tokio::select! {
        biased;
        shaken = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(socket)) => shaken,
        () = stop => return None,
    };
    shaken
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
        .inspect_err(|error| log!(debug, %error, "TLS handshake failed"))
        .ok()
        .map(Box::new)
}
