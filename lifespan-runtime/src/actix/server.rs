//! The public server: the shared accept loop, dealing connections out to workers.

use std::fmt;
use std::net::SocketAddr;
use std::num::NonZero;

use actix_web::App;
use actix_web::body::MessageBody;
use actix_web::dev::AppConfig;
use futures_util::future::{BoxFuture, try_join_all};

use super::app::{self, Endpoint, Factory};
use super::worker::Worker;
use crate::http::Address;
use crate::http::connection::accept;
use crate::report::BoxError;
use crate::server::Servers;
use crate::server::{Bound, ServerContext, ServerSpec};
use crate::state::{Handle, Lifespan, Link};

type Built = BoxFuture<'static, Result<(Address, Factory), BoxError>>;

/// An actix-web server for [`Builder::serve`](crate::Builder::serve), in place of `HttpServer`; the
/// [module](crate::actix) has an example. It speaks HTTP/1 and HTTP/2.
///
/// It binds after the last step. At the stop it answers every request that has reached it, and
/// drops the handlers that overrun before anything is released. Its workers' runtimes end after
/// the last release, so a connection that a handler opened for a pool can still be closed.
#[must_use = "a server does nothing until it is given to `serve`"]
pub struct Server<A> {
    build: Box<dyn FnOnce(Link<A>) -> Built + Send>,
    workers: usize,
    options: Options,
    on_listen: Option<Box<dyn FnOnce(SocketAddr) + Send>>,
}

/// What each worker needs to know of its server.
#[derive(Clone, Default)]
pub(super) struct Options {
    pub(super) probes: bool,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<tokio_rustls::TlsAcceptor>,
}

impl<A: Lifespan> Server<A> {
    /// Serves the `App` that `app` makes. As with `HttpServer::new`, each worker calls it once.
    pub fn new<T: Endpoint<B>, B: MessageBody + 'static>(
        address: impl Into<Address>,
        app: impl Fn() -> App<T> + Clone + Send + 'static,
    ) -> Self {
        Self::with(address, move |_| app())
    }

    /// For an app that needs the link, as one does to tell two mounts of one type apart.
    ///
    /// ```
    /// # use actix_web::{App, web};
    /// # use lifespan::{Link, actix::Server, lifespan};
    /// # #[lifespan] struct Shop {}
    /// #[lifespan]
    /// struct Mall {
    ///     #[mount(with = Shop::builder())]
    ///     books: Shop,
    ///     #[mount(with = Shop::builder())]
    ///     music: Shop,
    /// }
    ///
    /// # fn main() {
    /// let server = Server::with("127.0.0.1:3000", |link: Link<Mall>| {
    ///     App::new()
    ///         .service(web::scope("/books").app_data(link.mount::<mall::Books>()))
    ///         .service(web::scope("/music").app_data(link.mount::<mall::Music>()))
    /// });
    /// # }
    /// ```
    pub fn with<T: Endpoint<B>, B: MessageBody + 'static>(
        address: impl Into<Address>,
        app: impl Fn(Link<A>) -> App<T> + Clone + Send + 'static,
    ) -> Self {
        let address = address.into();
        Self::built_by(|link| Box::pin(std::future::ready(Ok((address, app::factory(link, app))))))
    }

    /// For an address or an app that depends on the state. An error fails the start.
    ///
    /// ```
    /// # use actix_web::{App, web};
    /// # use lifespan::{actix::Server, lifespan};
    /// #[lifespan]
    /// struct AppState {
    ///     #[input]
    ///     port: String,
    ///     #[input]
    ///     body_limit: usize,
    /// }
    ///
    /// # fn main() {
    /// let server = Server::<AppState>::with_async(async |state| {
    ///     let (port, limit) = (state.port().parse::<u16>()?, *state.body_limit());
    ///     Ok((("127.0.0.1", port), move || App::new().app_data(web::PayloadConfig::new(limit))))
    /// });
    /// # }
    /// ```
    pub fn with_async<F, Fut, L, M, T, B>(build: F) -> Self
    where
        // The first bound keeps the handle inside the closure; the second names its future.
        F: for<'x> AsyncFnOnce(Handle<'x, A>) -> Result<(L, M), BoxError>,
        F: FnOnce(Handle<'static, A>) -> Fut + Send + 'static,
        Fut: Future<Output = Result<(L, M), BoxError>> + Send,
        L: Into<Address>,
        M: Fn() -> App<T> + Clone + Send + 'static,
        T: Endpoint<B>,
        B: MessageBody + 'static,
    {
        Self::built_by(|link| {
            Box::pin(async move {
                let (address, app) = build(link.handle()?).await?;
                Ok((address.into(), app::factory(link, move |_| app())))
            })
        })
    }

    /// Sets the number of worker threads, which is otherwise that of the cores. Zero fails the start.
    ///
    /// ```
    /// # use lifespan::actix::Server;
    /// # #[lifespan::lifespan] struct AppState {}
    /// # fn main() {
    /// let server = Server::<AppState>::new("127.0.0.1:3000", actix_web::App::new).workers(2);
    /// # }
    /// ```
    pub fn workers(mut self, count: usize) -> Self {
        self.workers = count;
        self
    }

    /// Adds `/livez` and `/readyz`, in front of the app and its middleware.
    pub fn probes(mut self) -> Self {
        self.options.probes = true;
        self
    }

    /// Serves over TLS, with a `ServerConfig` of rustls 0.23.
    ///
    /// If `config` lists no ALPN protocols, HTTP/2 and HTTP/1.1 are offered.
    /// `request.conn_data::<Peer>()` has a client's certificates.
    ///
    /// ```
    /// # use lifespan::actix::Server;
    /// # #[lifespan::lifespan] struct AppState {}
    /// fn secure(config: tokio_rustls::rustls::ServerConfig) -> Server<AppState> {
    ///     Server::new("0.0.0.0:8443", actix_web::App::new).tls(config)
    /// }
    /// # fn main() {}
    /// ```
    #[cfg(feature = "tls")]
    pub fn tls(
        mut self,
        config: impl Into<std::sync::Arc<tokio_rustls::rustls::ServerConfig>>,
    ) -> Self {
        self.options.tls = Some(crate::http::connection::tls::acceptor(config.into()));
        self
    }

    /// Calls `listening` with the bound TCP address, which is how to learn the port after asking
    /// for 0.
    ///
    /// ```
    /// # use lifespan::actix::Server;
    /// # #[lifespan::lifespan] struct AppState {}
    /// # fn main() {
    /// let server = Server::<AppState>::new("127.0.0.1:0", actix_web::App::new)
    ///     .on_listen(|address| println!("http://{address}"));
    /// # }
    /// ```
    pub fn on_listen(mut self, listening: impl FnOnce(SocketAddr) + Send + 'static) -> Self {
        self.on_listen = Some(Box::new(listening));
        self
    }

    fn built_by(build: impl FnOnce(Link<A>) -> Built + Send + 'static) -> Self {
        let workers = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self { build: Box::new(build), workers, options: Options::default(), on_listen: None }
    }

    async fn bind(self, context: ServerContext) -> Result<Bound, BoxError> {
        if self.workers == 0 {
            return Err("an actix server needs at least one worker".into());
        }
        let (address, factory) = (self.build)(context.link()).await?;
        let listener = address.bind().await?;
        let local = listener.local_addr();
        let config = local.map_or_else(AppConfig::default, AppConfig::new);
        #[cfg(feature = "tls")]
        let config = config.with_secure(self.options.tls.is_some());
        let starting: Vec<_> = (0..self.workers)
            .map(|_| {
                Worker::start(factory(), config.clone(), context.clone(), self.options.clone())
            })
            .collect();
        let workers = try_join_all(starting).await?;
        if let Some((listening, address)) = self.on_listen.zip(local) {
            listening(address);
        }

        let mut turns = (0..workers.len()).cycle();
        let deal = move |(socket, peer)| workers[turns.next().unwrap_or(0)].give(socket, peer);
        Ok(Bound {
            address: listener.to_string(),
            serve: Box::pin(accept(listener, context.gate.clone(), deal)),
        })
    }
}

impl<A: Lifespan> Servers<A> for Server<A> {
    fn collect(self, into: &mut Vec<ServerSpec>) {
        let bind = Box::new(|context| Box::pin(self.bind(context)) as _);
        into.push(ServerSpec { only_probes: false, bind });
    }
}

impl<A> fmt::Debug for Server<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("workers", &self.workers).finish_non_exhaustive()
    }
}
