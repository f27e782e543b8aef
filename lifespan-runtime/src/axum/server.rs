//! The public face of the hyper server, for axum.

use std::fmt;
use std::marker::PhantomData;
use std::net::SocketAddr;

use axum::Router;

use crate::http::Address;
use crate::http::hyper::{HttpServer, IntoConnect};
use crate::report::BoxError;
use crate::server::ServerSpec;
use crate::server::Servers;
use crate::state::{Handle, Lifespan, Link};

/// An HTTP/1 and HTTP/2 server for [`Builder::serve`](crate::Builder::serve); the
/// [module](crate::axum) has an example.
///
/// It binds after the last step. At the stop it answers every request that has reached it, and
/// drops the handlers that overrun before anything is released.
#[must_use = "a server does nothing until it is given to `serve`"]
pub struct Server<A> {
    inner: HttpServer,
    state: PhantomData<fn() -> A>,
}

impl<A: Lifespan> Server<A> {
    /// Serves `router`, with a [`Link`] as its state.
    pub fn new(address: impl Into<Address>, router: Router<Link<A>>) -> Self {
        Self::with(address, |link| router.with_state::<()>(link))
    }

    /// Serves what `service` makes of the link: a router that has its state, a tower service around
    /// one, or `into_make_service_with_connect_info::<SocketAddr>()`.
    ///
    /// Call `with_state` on a router before you wrap it in another service, even if the state is
    /// `()`. Otherwise axum builds the router's own layers again for each request.
    ///
    /// ```
    /// # use axum::{Router, extract::Request, middleware::{Next, from_fn_with_state}, response::Response};
    /// # use lifespan::{Link, axum::Server, lifespan};
    /// # use std::net::SocketAddr;
    /// #[lifespan]
    /// struct App {
    ///     #[input]
    ///     name: String,
    /// }
    ///
    /// async fn log(name: app::Name<'_>, request: Request, next: Next) -> Response {
    ///     println!("{} serves {}", *name, request.uri());
    ///     next.run(request).await
    /// }
    ///
    /// # fn main() {
    /// let server = Server::with("127.0.0.1:3000", |link: Link<App>| {
    ///     Router::new()
    ///         .layer(from_fn_with_state(link, log))
    ///         .with_state(link)
    ///         .into_make_service_with_connect_info::<SocketAddr>()
    /// });
    /// # }
    /// ```
    pub fn with<S: IntoConnect<M>, M>(
        address: impl Into<Address>,
        service: impl FnOnce(Link<A>) -> S + Send + 'static,
    ) -> Self {
        let inner =
            HttpServer::at(address.into(), |context| service(context.link()).into_connect());
        Self { inner, state: PhantomData }
    }

    /// For an address or a service that depends on the state. An error fails the start.
    ///
    /// ```
    /// # use axum::Router;
    /// # use lifespan::{Handle, axum::Server, lifespan};
    /// #[lifespan]
    /// struct App {
    ///     #[input]
    ///     port: String,
    /// }
    ///
    /// # fn main() {
    /// let server = Server::<App>::with_async(async |app| {
    ///     let port: u16 = app.port().parse()?;
    ///     Ok((("127.0.0.1", port), Router::new().with_state::<()>(Handle::link(&app))))
    /// });
    /// # }
    /// ```
    pub fn with_async<F, Fut, L, S, M>(build: F) -> Self
    where
        // The first bound keeps the handle inside the closure; the second names its future.
        F: for<'x> AsyncFnOnce(Handle<'x, A>) -> Result<(L, S), BoxError>,
        F: FnOnce(Handle<'static, A>) -> Fut + Send + 'static,
        Fut: Future<Output = Result<(L, S), BoxError>> + Send,
        L: Into<Address>,
        S: IntoConnect<M>,
    {
        let inner =
            HttpServer::from_state::<A, _, _, _>(build, |service: S| service.into_connect());
        Self { inner, state: PhantomData }
    }

    /// Adds `/livez` and `/readyz`, in front of the router and its middleware.
    pub fn probes(mut self) -> Self {
        self.inner.probes = true;
        self
    }

    /// Serves over TLS, with a `ServerConfig` of rustls 0.23.
    ///
    /// If `config` lists no ALPN protocols, HTTP/2 and HTTP/1.1 are offered. A handshake gets 10 s,
    /// and 1 s once the listeners have closed. [`Peer`](crate::Peer) has a client's certificates.
    ///
    /// ```
    /// # use lifespan::axum::Server;
    /// # use tokio_rustls::rustls;
    /// use rustls::ServerConfig;
    /// use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
    /// # #[lifespan::lifespan] struct App {}
    ///
    /// # fn main() -> Result<(), lifespan::BoxError> {
    /// # let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
    /// # let (chain_pem, key_pem) = (made.cert.pem(), made.signing_key.serialize_pem());
    /// # #[allow(deprecated)] let provider = rustls::crypto::ring::default_provider().into();
    /// let chain = CertificateDer::pem_slice_iter(chain_pem.as_bytes()).collect::<Result<_, _>>()?;
    /// let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes())?;
    /// let config = ServerConfig::builder_with_provider(provider)
    ///     .with_safe_default_protocol_versions()?
    ///     .with_no_client_auth()
    ///     .with_single_cert(chain, key)?;
    /// let server = Server::<App>::new("0.0.0.0:8443", axum::Router::new()).tls(config);
    /// # Ok(()) }
    /// ```
    #[cfg(feature = "tls")]
    pub fn tls(
        mut self,
        config: impl Into<std::sync::Arc<tokio_rustls::rustls::ServerConfig>>,
    ) -> Self {
        self.inner.secure(config.into());
        self
    }

    /// Calls `listening` with the bound TCP address, which is how to learn the port after asking
    /// for 0.
    ///
    /// ```
    /// # use lifespan::axum::Server;
    /// # #[lifespan::lifespan] struct App {}
    /// # fn main() {
    /// let server = Server::<App>::new("127.0.0.1:0", axum::Router::new())
    ///     .on_listen(|address| println!("http://{address}"));
    /// # }
    /// ```
    pub fn on_listen(mut self, listening: impl FnOnce(SocketAddr) + Send + 'static) -> Self {
        self.inner.on_listen = Some(Box::new(listening));
        self
    }
}

impl<A> Servers<A> for Server<A> {
    fn collect(self, into: &mut Vec<ServerSpec>) {
        into.push(self.inner.into_spec());
    }
}

impl<A> fmt::Debug for Server<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
