//! The public server: the shared accept loop, dealing connections out to workers.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use actix_web::App;
use actix_web::body::MessageBody;
use actix_web::dev::{AppConfig, Extensions};
use futures_util::future::try_join_all;

use super::app::{self, Endpoint, Factory};
use super::settings::ActixSettings;
use super::worker::ActixWorker;
use crate::http::connection::limits::finite;
use crate::http::setters::shared_setters;
use crate::http::settings::{HttpSettings, MakeService, at_address, from_state};
use crate::report::BoxError;
use crate::server::{Address, Listening, Peer, ServerContext, ServerSet, Servers};
use crate::state::{Handle, Lifespan, Link};

/// An actix-web server for [`Builder::serve`](crate::Builder::serve), in place of `HttpServer`; the
/// [module](crate::actix) has an example. It speaks HTTP/1, and HTTP/2 with the feature
/// `actix-http2`.
///
/// It binds after the last step. At the stop it answers every request that has reached it, and
/// drops the handlers that overrun before anything is released. Its workers' runtimes end after
/// the last release, so a connection that a handler opened for a pool can still be closed.
#[must_use = "a server does nothing until it is given to `serve`"]
pub struct Server<A> {
    make: MakeService<A, Factory>,
    actix: ActixSettings,
    settings: HttpSettings,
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
        Self::made_by(at_address(address.into(), |link| app::factory(link, app)))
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
        Self::made_by(from_state(build, |link, app: M| app::factory(link, move |_| app())))
    }

    /// Sets the number of worker threads, which is otherwise that of the cores. Zero fails the
    /// start.
    ///
    /// ```
    /// # use lifespan::actix::Server;
    /// # #[lifespan::lifespan] struct AppState {}
    /// # fn main() {
    /// let server = Server::<AppState>::new("127.0.0.1:3000", actix_web::App::new).workers(2);
    /// # }
    /// ```
    pub fn workers(mut self, count: usize) -> Self {
        self.actix.workers = count;
        self
    }

    /// Caps each worker's threads for `web::block`. By default the workers divide 512 among them.
    ///
    /// ```
    /// # #[lifespan::lifespan] struct AppState {}
    /// # fn main() {
    /// # let server = lifespan::actix::Server::<AppState>::new("127.0.0.1:0", actix_web::App::new);
    /// let server = server.worker_max_blocking_threads(16);
    /// # }
    /// ```
    pub fn worker_max_blocking_threads(mut self, most: usize) -> Self {
        self.actix.blocking_threads = Some(most);
        self
    }

    /// Sets the host in the URLs that the app makes for a request that names none.
    ///
    /// ```
    /// # #[lifespan::lifespan] struct AppState {}
    /// # fn main() {
    /// # let server = lifespan::actix::Server::<AppState>::new("127.0.0.1:0", actix_web::App::new);
    /// let server = server.server_hostname("notes.example");
    /// # }
    /// ```
    pub fn server_hostname(mut self, host: impl Into<String>) -> Self {
        self.actix.hostname = Some(host.into());
        self
    }

    /// Calls `connected` once for each connection, after its TLS handshake. Handlers find what it
    /// inserts with `HttpRequest::conn_data`, where the [`Peer`] always is.
    ///
    /// ```
    /// # #[lifespan::lifespan] struct AppState {}
    /// struct Opened(std::time::Instant);
    ///
    /// # fn main() {
    /// # let server = lifespan::actix::Server::<AppState>::new("127.0.0.1:0", actix_web::App::new);
    /// let server = server.on_connect(|_peer, data| {
    ///     data.insert(Opened(std::time::Instant::now()));
    /// });
    /// # }
    /// ```
    pub fn on_connect(
        mut self,
        connected: impl Fn(&Peer, &mut Extensions) + Send + Sync + 'static,
    ) -> Self {
        self.actix.on_connect = Some(Arc::new(connected));
        self
    }

    /// Sets how many bytes of an HTTP/1 response are gathered for one write, 32 KiB by default.
    ///
    /// ```
    /// # #[lifespan::lifespan] struct AppState {}
    /// # fn main() {
    /// # let server = lifespan::actix::Server::<AppState>::new("127.0.0.1:0", actix_web::App::new);
    /// let server = server.h1_write_buffer_size(256 * 1024);
    /// # }
    /// ```
    pub fn h1_write_buffer_size(mut self, bytes: usize) -> Self {
        self.actix.write_buffer = Some(bytes);
        self
    }

    /// Limits how long a closing HTTP/1 connection waits for its client, 1 s by default.
    ///
    /// ```
    /// # #[lifespan::lifespan] struct AppState {}
    /// # fn main() {
    /// # let server = lifespan::actix::Server::<AppState>::new("127.0.0.1:0", actix_web::App::new);
    /// let server = server.client_disconnect_timeout(std::time::Duration::from_secs(5));
    /// # }
    /// ```
    pub fn client_disconnect_timeout(mut self, limit: Duration) -> Self {
        self.actix.linger = finite(limit);
        self
    }

    shared_setters!(
        r#"lifespan::actix::Server::<App>::new("127.0.0.1:0", actix_web::App::new)"#,
        probes
    );

    fn made_by(make: MakeService<A, Factory>) -> Self {
        Self { make, actix: ActixSettings::default(), settings: HttpSettings::default() }
    }

    async fn bind(mut self, link: Link<A>, context: ServerContext) -> Result<Listening, BoxError> {
        self.actix.check(&mut self.settings.limits)?;
        let settings = self.settings.for_connections()?;
        let (address, factory) = (self.make)(link).await?;
        let socket = address.bind().await?;
        let config = socket.local_addr().map_or_else(AppConfig::default, AppConfig::new);
        #[cfg(feature = "tls")]
        let config = config.with_secure(settings.tls.is_some());
        let config = self.actix.hostname.iter().fold(config, AppConfig::with_host);
        let starting: Vec<_> = (0..self.actix.workers)
            .map(|_| {
                ActixWorker::start(
                    factory(),
                    config.clone(),
                    context.clone(),
                    settings.clone(),
                    self.actix.clone(),
                )
            })
            .collect();
        let workers = try_join_all(starting).await?;

        let mut turns = (0..workers.len()).cycle();
        let deal = move |socket, peer| workers[turns.next().unwrap_or(0)].give(socket, peer);
        Ok(self.settings.listen(socket, context, deal))
    }
}

impl<A: Lifespan> Servers<A> for Server<A> {
    fn add_to(self, set: &mut ServerSet<A>) {
        set.add(|link, context| self.bind(link, context));
    }
}

impl<A> fmt::Debug for Server<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("workers", &self.actix.workers).finish_non_exhaustive()
    }
}
