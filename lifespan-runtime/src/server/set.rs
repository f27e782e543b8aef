//! How servers are handed to a run.

use std::fmt;
use std::marker::PhantomData;

use futures_util::future::BoxFuture;

use super::ServerContext;
use crate::report::BoxError;
use crate::state::{Lifespan, Link, Slot};

/// What [`Builder::serve`](crate::Builder::serve) takes: one server, an `Option`, a tuple or a
/// `Vec` of them, or `()` for none. [`server`](crate::server) shows how to implement it.
///
/// ```
/// # #[cfg(feature = "axum")] {
/// use axum::Router;
/// use lifespan::axum::Server;
/// use lifespan::{ProbeServer, Servers};
/// # #[lifespan::lifespan] struct App {}
///
/// fn servers(admin: bool) -> impl Servers<App> {
///     (
///         Server::new("127.0.0.1:3000", Router::new()),
///         admin.then(|| Server::new("127.0.0.1:3001", Router::new())),
///         ProbeServer::new("127.0.0.1:9000"),
///     )
/// }
/// # }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a server for `{A}`",
    note = "`serve` takes a `lifespan::axum::Server` or the like, an `Option`, a tuple or a `Vec` \
            of them, or `()`"
)]
pub trait Servers<A> {
    /// Adds its servers to `set`. Nothing should be bound yet.
    fn add_to(self, set: &mut ServerSet<A>);
}

impl<A, S: Servers<A>> Servers<A> for Option<S> {
    fn add_to(self, set: &mut ServerSet<A>) {
        self.into_iter().for_each(|server| server.add_to(set));
    }
}

impl<A, S: Servers<A>> Servers<A> for Vec<S> {
    fn add_to(self, set: &mut ServerSet<A>) {
        self.into_iter().for_each(|server| server.add_to(set));
    }
}

impl<A> Servers<A> for () {
    fn add_to(self, _: &mut ServerSet<A>) {}
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<A, $first: Servers<A>, $($rest: Servers<A>),*> Servers<A> for ($first, $($rest,)*) {
            #[allow(non_snake_case)]
            fn add_to(self, set: &mut ServerSet<A>) {
                let ($first, $($rest,)*) = self;
                $first.add_to(set);
                $($rest.add_to(set);)*
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(S1 S2 S3 S4 S5 S6 S7 S8);

/// The servers of one run; the [module](crate::server) has an example.
pub struct ServerSet<A> {
    specs: Vec<ServerSpec>,
    state: PhantomData<fn() -> A>,
}

impl<A: Lifespan> ServerSet<A> {
    /// Adds a server. `bind` is called after the last step, and has a step's time limit. Its error
    /// or panic fails the start.
    pub fn add<F>(&mut self, bind: impl FnOnce(Link<A>, ServerContext) -> F + Send + 'static)
    where
        F: Future<Output = Result<Listening, BoxError>> + Send + 'static,
    {
        let bind = Box::new(|slot, context| Box::pin(bind(Link::new(slot, 0), context)) as _);
        self.specs.push(ServerSpec { only_probes: false, bind });
    }

    /// Adds a server that answers probes. It is bound before the first step, so it gets no link.
    /// Its signals fire after the last release, and its connections are then dropped at once.
    pub fn add_for_probes<F>(&mut self, bind: impl FnOnce(ServerContext) -> F + Send + 'static)
    where
        F: Future<Output = Result<Listening, BoxError>> + Send + 'static,
    {
        let bind = Box::new(|_, context| Box::pin(bind(context)) as _);
        self.specs.push(ServerSpec { only_probes: true, bind });
    }

    pub(crate) fn specs_of(servers: impl Servers<A>) -> Vec<ServerSpec> {
        let mut set = Self { specs: Vec::new(), state: PhantomData };
        servers.add_to(&mut set);
        set.specs
    }
}

/// A server that is not bound yet.
pub(crate) struct ServerSpec {
    pub(crate) only_probes: bool,
    pub(crate) bind: Box<dyn FnOnce(Slot, ServerContext) -> Binding + Send>,
}

type Binding = BoxFuture<'static, Result<Listening, BoxError>>;

/// A server that is bound, and accepts as soon as all the others are.
///
/// ```
/// use lifespan::server::{Listening, ServerSet};
/// # #[lifespan::lifespan] struct App {}
///
/// fn add_echo(set: &mut ServerSet<App>) {
///     set.add(async |_link, context| {
///         let socket = tokio::net::UdpSocket::bind("127.0.0.1:0").await?;
///         Ok(Listening::new(socket.local_addr()?, async move {
///             let (mut closing, mut packet) = (context.closing(), [0; 512]);
///             loop {
///                 let (length, peer) = tokio::select! {
///                     received = socket.recv_from(&mut packet) => received?,
///                     () = &mut closing => return Ok(()),
///                 };
///                 socket.send_to(&packet[..length], peer).await?;
///             }
///         }))
///     });
/// }
/// # fn main() {}
/// ```
#[must_use = "a server accepts only once the run has this"]
pub struct Listening {
    pub(crate) address: String,
    pub(crate) serve: BoxFuture<'static, Result<(), BoxError>>,
}

impl Listening {
    /// `address` is for the log. `serve` accepts until [`ServerContext::closing`]; if it fails,
    /// panics or returns before that, the run fails. The stop waits for it as for a connection.
    /// If another server cannot bind, it is dropped without being polled.
    pub fn new(
        address: impl fmt::Display,
        serve: impl Future<Output = Result<(), BoxError>> + Send + 'static,
    ) -> Self {
        Self { address: address.to_string(), serve: Box::pin(serve) }
    }
}

impl<A> fmt::Debug for ServerSet<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerSet").field("servers", &self.specs.len()).finish()
    }
}

impl fmt::Debug for Listening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listening").field("address", &self.address).finish_non_exhaustive()
    }
}
