//! The public face of the hyper server, for axum.

use std::fmt;

use axum::Router;
use axum::serve::Listener;

use crate::http::hyper::setters::hyper_setters;
use crate::http::hyper::{self, Connect, IntoConnect};
use crate::http::setters::shared_setters;
use crate::http::settings::{HttpSettings, ListenOn, MakeService, at_address, from_state};
use crate::report::BoxError;
use crate::server::{Address, ForeignListener, ServerSet, Servers};
use crate::state::{Handle, Lifespan, Link, RouterState};

/// An HTTP/1 and HTTP/2 server for [`Builder::serve`](crate::Builder::serve); the
/// [module](crate::axum) has an example.
///
/// It binds after the last step. At the stop it answers every request that has reached it, and
/// drops the handlers that overrun before anything is released.
#[must_use = "a server does nothing until it is given to `serve`"]
pub struct Server<A> {
    make: MakeService<A, Connect>,
    settings: HttpSettings,
}

impl<A: Lifespan> Server<A> {
    /// Serves `router`, with a [`Link`] as its state.
    pub fn new(address: impl Into<Address>, router: Router<Link<A>>) -> Self {
        Self::with(address, |link| router.with_state::<()>(link))
    }

    /// Serves `router`, with the `Refs` that `from_ref` generates as its state. So `State<T>`, and
    /// other extractors that need `FromRef`, work beside the fields' own.
    ///
    /// ```
    /// use axum::{Router, extract::State, routing::get};
    /// use lifespan::{axum::Server, lifespan};
    ///
    /// #[lifespan]
    /// struct App {
    ///     #[input(from_ref)]
    ///     name: String,
    /// }
    ///
    /// # fn main() {
    /// let router: Router<app::Refs> = Router::new()
    ///     .route("/old", get(async |State(name): State<String>| name))
    ///     .route("/new", get(async |name: app::Name<'_>| name.to_string()));
    /// let server = Server::with_state("127.0.0.1:3000", router);
    /// # }
    /// ```
    pub fn with_state<S>(address: impl Into<Address>, router: Router<S>) -> Self
    where
        S: RouterState<Root = A> + Clone + Send + Sync + 'static,
        S: for<'a, 'h> From<&'a Handle<'h, A>>,
    {
        let address = address.into();
        Self::with_async(async |app| Ok((address, router.with_state::<()>(S::from(&app)))))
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
        let make = at_address(address.into(), |link| service(link).into_connect());
        Self { make, settings: HttpSettings::default() }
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
        let make = from_state(build, |_, service: S| service.into_connect());
        Self { make, settings: HttpSettings::default() }
    }

    /// [`with`](Self::with) for any of axum's listeners, such as one for the PROXY protocol or
    /// vsock. [`Peer::listener_addr`](crate::Peer::listener_addr) has each client's address.
    ///
    /// The listener's socket is its own business, so `backlog` and `tcp_keepalive` do not apply.
    ///
    /// ```
    /// # use axum::{Router, serve::ListenerExt};
    /// # use lifespan::{axum::Server, lifespan};
    /// # #[lifespan] struct App {}
    /// # #[tokio::main] async fn main() -> std::io::Result<()> {
    /// let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    /// let listener = listener.tap_io(|stream| drop(stream.set_ttl(8)));
    /// let server = Server::<App>::from_listener(listener, |link| Router::new().with_state::<()>(link));
    /// # Ok(()) }
    /// ```
    pub fn from_listener<S: IntoConnect<M>, M>(
        listener: impl Listener<Addr: fmt::Debug + Sync + 'static>,
        service: impl FnOnce(Link<A>) -> S + Send + 'static,
    ) -> Self {
        let listener = ListenOn::Foreign(ForeignListener::new(listener));
        let make = at_address(listener, |link| service(link).into_connect());
        Self { make, settings: HttpSettings::default() }
    }

    shared_setters!(
        r#"lifespan::axum::Server::<App>::new("127.0.0.1:0", axum::Router::new())"#,
        probes
    );
    hyper_setters!(r#"lifespan::axum::Server::<App>::new("127.0.0.1:0", axum::Router::new())"#);
}

impl<A: Lifespan> Servers<A> for Server<A> {
    fn add_to(self, set: &mut ServerSet<A>) {
        set.add(async move |link, context| {
            hyper::bind((self.make)(link).await?, self.settings, None, context).await
        });
    }
}

impl<A> fmt::Debug for Server<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
