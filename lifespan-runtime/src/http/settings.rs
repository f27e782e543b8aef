//! The settings that every HTTP server has. To add one, give it a field here and a method in
//! `shared_setters!`.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::connection::{Activity, Transport, Watched};
use super::probes::{Probe, ProbePaths};
use crate::report::BoxError;
use crate::server::{Address, ListenSocket, Listening, Peer, ServerContext, Socket};
use crate::state::{Handle, Lifespan, Link};

/// Gives a server's address and its framework's service `S`, once the state is there.
pub(crate) type MakeService<A, S> =
    Box<dyn FnOnce(Link<A>) -> BoxFuture<'static, Result<(Address, S), BoxError>> + Send>;

pub(crate) fn at_address<A: Lifespan, S: Send + 'static>(
    address: Address,
    service: impl FnOnce(Link<A>) -> S + Send + 'static,
) -> MakeService<A, S> {
    Box::new(|link| Box::pin(std::future::ready(Ok((address, service(link))))))
}

/// For `with_async`. `erase` turns what the user's `build` gave into the framework's service.
pub(crate) fn from_state<A: Lifespan, Fut, L: Into<Address>, T, S>(
    build: impl FnOnce(Handle<'static, A>) -> Fut + Send + 'static,
    erase: impl FnOnce(Link<A>, T) -> S + Send + 'static,
) -> MakeService<A, S>
where
    Fut: Future<Output = Result<(L, T), BoxError>> + Send,
{
    Box::new(|link| {
        Box::pin(async move {
            let (address, service) = build(link.handle()?).await?;
            Ok((address.into(), erase(link, service)))
        })
    })
}

#[derive(Default)]
pub(crate) struct HttpSettings {
    pub(crate) on_listen: Option<Box<dyn FnOnce(SocketAddr) + Send>>,
    pub(crate) connections: ConnectionSettings,
}

/// The part of the settings that is still needed once the server accepts.
#[derive(Clone, Default)]
pub(crate) struct ConnectionSettings {
    pub(crate) probes: Option<ProbePaths>,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<tokio_rustls::TlsAcceptor>,
}

impl HttpSettings {
    /// Checks the settings, and calls `serve` with each connection that `socket` accepts.
    pub(crate) fn listen(
        self,
        socket: ListenSocket,
        context: ServerContext,
        serve: impl FnMut(Box<dyn Socket>, Peer) + Send + 'static,
    ) -> Result<Listening, BoxError> {
        self.connections.probes.iter().try_for_each(ProbePaths::check)?;
        if let Some((on_listen, address)) = self.on_listen.zip(socket.local_addr()) {
            on_listen(address);
        }
        Ok(socket.serve(context, serve))
    }
}

impl ConnectionSettings {
    /// Makes an accepted socket ready for HTTP. `None` if its TLS handshake fails.
    pub(crate) async fn open(
        &self,
        socket: Box<dyn Socket>,
        peer: Peer,
        activity: &Arc<Activity>,
    ) -> Option<(Transport, Peer)> {
        let socket = Watched::new(socket, activity.clone());
        #[cfg(feature = "tls")]
        return super::connection::tls::open(socket, peer, self.tls.as_ref()).await;
        #[cfg(not(feature = "tls"))]
        Some((socket, peer))
    }

    #[inline]
    pub(crate) fn probe(&self, method: &str, path: &str) -> Option<Probe> {
        self.probes.as_ref()?.asked_by(method, path)
    }
}

/// The setters of a server that has a field `settings: HttpSettings`. `$example` is an expression
/// that makes such a server for the examples, where the state is called `App`.
macro_rules! shared_setters {
    ($example:literal) => {
        /// Answers the liveness and readiness probes at these paths, in place of `/livez` and
        /// `/readyz`. It switches probes on. A path that no request can have fails the start.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.probes_at("/health/live", "/health/ready");
        /// # }
        /// ```
        pub fn probes_at(mut self, live: impl Into<String>, ready: impl Into<String>) -> Self {
            let paths = $crate::http::probes::ProbePaths { live: live.into(), ready: ready.into() };
            self.settings.connections.probes = Some(paths);
            self
        }

        /// Serves over TLS, with a `ServerConfig` of rustls 0.23.
        ///
        /// If `config` lists no ALPN protocols, HTTP/2 and HTTP/1.1 are offered. A handshake gets
        /// 10 s, and 1 s once the listeners have closed. [`Peer`](crate::Peer) has a client's
        /// certificates.
        ///
        /// ```
        /// # use tokio_rustls::rustls;
        /// use rustls::ServerConfig;
        /// use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
        /// # #[lifespan::lifespan] struct App {}
        ///
        /// # fn main() -> Result<(), lifespan::BoxError> {
        #[doc = concat!(" # let server = ", $example, ";")]
        /// # let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
        /// # let (chain_pem, key_pem) = (made.cert.pem(), made.signing_key.serialize_pem());
        /// # #[allow(deprecated)] let provider = rustls::crypto::ring::default_provider().into();
        /// let chain = CertificateDer::pem_slice_iter(chain_pem.as_bytes());
        /// let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes())?;
        /// let config = ServerConfig::builder_with_provider(provider)
        ///     .with_safe_default_protocol_versions()?
        ///     .with_no_client_auth()
        ///     .with_single_cert(chain.collect::<Result<_, _>>()?, key)?;
        /// let server = server.tls(config);
        /// # Ok(()) }
        /// ```
        #[cfg(feature = "tls")]
        pub fn tls(
            mut self,
            config: impl Into<std::sync::Arc<tokio_rustls::rustls::ServerConfig>>,
        ) -> Self {
            let acceptor = $crate::http::connection::tls::acceptor(config.into());
            self.settings.connections.tls = Some(acceptor);
            self
        }

        /// Calls `listening` with the bound TCP address, which is how to learn the port after
        /// asking for 0.
        ///
        /// ```
        /// # #[lifespan::lifespan] struct App {}
        #[doc = concat!(" # fn main() { let server = ", $example, ";")]
        /// let server = server.on_listen(|address| println!("http://{address}"));
        /// # }
        /// ```
        pub fn on_listen(
            mut self,
            listening: impl FnOnce(std::net::SocketAddr) + Send + 'static,
        ) -> Self {
            self.settings.on_listen = Some(Box::new(listening));
            self
        }
    };
    // For a server whose probes are off by default.
    ($example:literal, probes) => {
        /// Adds `/livez` and `/readyz`, in front of the service and its middleware.
        pub fn probes(mut self) -> Self {
            self.settings.connections.probes.get_or_insert_default();
            self
        }

        $crate::http::settings::shared_setters!($example);
    };
}
pub(crate) use shared_setters;
