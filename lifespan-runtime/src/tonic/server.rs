//! The public face of the hyper server, for tonic.

use std::fmt;
use std::time::Duration;

use axum::serve::Listener;

use super::calls::{Grpc, GrpcService};
use crate::http::connection::limits::check_time;
use crate::http::hyper::setters::hyper_setters;
use crate::http::hyper::{self, Connect};
use crate::http::setters::shared_setters;
use crate::http::settings::{HttpSettings, ListenOn, MakeService, at_address, from_state};
use crate::report::BoxError;
use crate::server::{Address, ForeignListener, ServerSet, Servers};
use crate::state::{Handle, Lifespan, Link};

/// A gRPC server for [`Builder::serve`](crate::Builder::serve); the [module](crate::tonic) has an
/// example.
///
/// It binds after the last step. At the stop it answers every call that has reached it, and drops
/// the methods and streams that overrun before anything is released. A call whose `grpc-timeout`
/// passes is dropped and answered with DEADLINE_EXCEEDED, and one that panics with INTERNAL.
#[must_use = "a server does nothing until it is given to `serve`"]
pub struct Server<A> {
    make: MakeService<A, Connect>,
    settings: HttpSettings,
    grpc: Grpc,
}

impl<A: Lifespan> Server<A> {
    /// Serves what `service` makes of the link: a server that tonic generated, a
    /// [`Routes`](tonic::service::Routes) of several, or tower middleware around either.
    ///
    /// A middleware's error that is or wraps a `Status` is sent as that. Any other is logged, and
    /// the client gets INTERNAL.
    pub fn new<S: GrpcService>(
        address: impl Into<Address>,
        service: impl FnOnce(Link<A>) -> S + Send + 'static,
    ) -> Self {
        Self::on(at_address(address.into(), |link| service(link).answer_calls()))
    }

    /// For an address or a service that depends on the state. An error fails the start.
    ///
    /// ```
    /// # use lifespan::{lifespan, tonic::Server};
    /// # use tonic::service::Routes;
    /// #[lifespan]
    /// struct App {
    ///     #[input]
    ///     grpc_address: String,
    /// }
    ///
    /// # fn main() {
    /// let server =
    ///     Server::<App>::with_async(async |app| Ok((app.grpc_address().clone(), Routes::default())));
    /// # }
    /// ```
    pub fn with_async<F, Fut, L, S>(build: F) -> Self
    where
        // The first bound keeps the handle inside the closure; the second names its future.
        F: for<'x> AsyncFnOnce(Handle<'x, A>) -> Result<(L, S), BoxError>,
        F: FnOnce(Handle<'static, A>) -> Fut + Send + 'static,
        Fut: Future<Output = Result<(L, S), BoxError>> + Send,
        L: Into<Address>,
        S: GrpcService,
    {
        Self::on(from_state(build, |_, service: S| service.answer_calls()))
    }

    /// [`new`](Self::new) for any of axum's listeners, such as one for vsock.
    /// [`Peer::listener_addr`](crate::Peer::listener_addr) has each client's address.
    ///
    /// The listener's socket is its own business, so `backlog` and `tcp_keepalive` do not apply.
    ///
    /// ```
    /// # use axum::serve::ListenerExt;
    /// # use lifespan::{lifespan, tonic::Server};
    /// # #[lifespan] struct App {}
    /// # #[tokio::main] async fn main() -> std::io::Result<()> {
    /// let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    /// let listener = listener.tap_io(|stream| drop(stream.set_ttl(8)));
    /// let server = Server::<App>::from_listener(listener, |_| tonic::service::Routes::default());
    /// # Ok(()) }
    /// ```
    pub fn from_listener<S: GrpcService>(
        listener: impl Listener<Addr: fmt::Debug + Sync + 'static>,
        service: impl FnOnce(Link<A>) -> S + Send + 'static,
    ) -> Self {
        let listener = ListenOn::Foreign(ForeignListener::new(listener));
        Self::on(at_address(listener, |link| service(link).answer_calls()))
    }

    fn on(make: MakeService<A, Connect>) -> Self {
        Self { make, settings: HttpSettings::default(), grpc: Grpc::default() }
    }

    /// Adds the standard `grpc.health.v1.Health` service, in front of any middleware.
    ///
    /// The empty name and each of `services` are SERVING while `/readyz` would say 200, and the
    /// name `liveness` always is. A `Watch` hears of the drain at once, and ends when the listeners
    /// close.
    ///
    /// ```
    /// # use lifespan::tonic::Server;
    /// # #[lifespan::lifespan] struct App {}
    /// # fn main() {
    /// # let server = Server::<App>::new("127.0.0.1:0", |_| tonic::service::Routes::default());
    /// let server = server.health(["notes.Notes"]);
    /// # }
    /// ```
    pub fn health(mut self, services: impl IntoIterator<Item = &'static str>) -> Self {
        self.grpc.health = Some(services.into_iter().collect());
        self
    }

    /// Gives every call this deadline, its response stream included, unless its client asks for an
    /// earlier one. By default only clients set deadlines. A plain HTTP request that has no response
    /// by then gets 504.
    ///
    /// ```
    /// # use lifespan::tonic::Server;
    /// # #[lifespan::lifespan] struct App {}
    /// # fn main() {
    /// # let server = Server::<App>::new("127.0.0.1:0", |_| tonic::service::Routes::default());
    /// let server = server.timeout(std::time::Duration::from_secs(30));
    /// # }
    /// ```
    pub fn timeout(mut self, longest: Duration) -> Self {
        self.grpc.timeout = Some(longest);
        self
    }

    /// Limits the methods that run at once for one connection. Further calls wait, within their
    /// deadlines, and are refused only if their messages come to over 16 MiB. A response stream
    /// does not count, nor does a health check.
    ///
    /// ```
    /// # use lifespan::tonic::Server;
    /// # #[lifespan::lifespan] struct App {}
    /// # fn main() {
    /// # let server = Server::<App>::new("127.0.0.1:0", |_| tonic::service::Routes::default());
    /// let server = server.concurrency_limit_per_connection(32).load_shed(true);
    /// # }
    /// ```
    pub fn concurrency_limit_per_connection(mut self, most: usize) -> Self {
        self.grpc.concurrency = Some(most);
        self
    }

    /// Answers RESOURCE_EXHAUSTED to a call that would wait for
    /// [`concurrency_limit_per_connection`](Self::concurrency_limit_per_connection), which has an
    /// example.
    pub fn load_shed(mut self, shed: bool) -> Self {
        self.grpc.load_shed = shed;
        self
    }

    shared_setters!(
        r#"lifespan::tonic::Server::<App>::new("127.0.0.1:0", |_| tonic::service::Routes::default())"#,
        probes
    );
    hyper_setters!(
        r#"lifespan::tonic::Server::<App>::new("127.0.0.1:0", |_| tonic::service::Routes::default())"#
    );
}

impl<A: Lifespan> Servers<A> for Server<A> {
    fn add_to(self, set: &mut ServerSet<A>) {
        set.add(async move |link, context| {
            if self.grpc.concurrency == Some(0) {
                return Err("`concurrency_limit_per_connection` must be at least 1".into());
            }
            check_time("timeout", self.grpc.timeout)?;
            let service = (self.make)(link).await?;
            hyper::bind(service, self.settings, Some(Box::new(self.grpc)), context).await
        });
    }
}

impl<A> fmt::Debug for Server<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
