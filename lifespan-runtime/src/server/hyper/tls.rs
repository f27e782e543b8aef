//! TLS between a connection's socket and hyper.
//!
//! It sits above the socket that takes notes, so half a record counts as half a request head.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::connection::MOMENT;
use super::socket::Watched;
use super::{HttpServer, Peer, Site};
use crate::journal::log;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) type Transport = Either<Watched, Box<TlsStream<Watched>>>;

impl HttpServer {
    pub(crate) fn secure(&mut self, mut config: Arc<ServerConfig>) {
        if config.alpn_protocols.is_empty() {
            Arc::make_mut(&mut config).alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        }
        self.tls = Some(config.into());
    }
}

/// Shakes hands if the server has TLS. `None` if that fails or takes too long.
pub(super) async fn open(socket: Watched, peer: Peer, site: &Site) -> Option<(Transport, Peer)> {
    let Some(acceptor) = &site.tls else { return Some((Either::Left(socket), peer)) };
    // Boxed, so that a connection's task is not as large as a handshake for all its life.
    let stream = Box::pin(handshake(acceptor, socket, site)).await?;
    let mut peer = peer;
    peer.certificates = stream.get_ref().1.peer_certificates().map(Arc::from);
    Some((Either::Right(stream), peer))
}

async fn handshake(
    acceptor: &TlsAcceptor,
    socket: Watched,
    site: &Site,
) -> Option<Box<TlsStream<Watched>>> {
    let closing = site.context.gate.closing.child_token();
    let stop = async {
        closing.cancelled().await;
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
