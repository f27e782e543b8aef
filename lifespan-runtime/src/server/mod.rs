//! What the engine asks of a server.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::base::tracker::Tracker;
use crate::report::BoxError;
use crate::state::{Access, Lifespan, Link};

/// What [`Builder::serve`](crate::Builder::serve) takes: one server, an `Option`, a tuple or a
/// `Vec` of them, or `()` for none.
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
    #[doc(hidden)]
    fn collect(self, into: &mut Vec<ServerSpec>);
}

impl<A, S: Servers<A>> Servers<A> for Option<S> {
    fn collect(self, into: &mut Vec<ServerSpec>) {
        self.into_iter().for_each(|server| server.collect(into));
    }
}

impl<A, S: Servers<A>> Servers<A> for Vec<S> {
    fn collect(self, into: &mut Vec<ServerSpec>) {
        self.into_iter().for_each(|server| server.collect(into));
    }
}

impl<A> Servers<A> for () {
    fn collect(self, _: &mut Vec<ServerSpec>) {}
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<A, $first: Servers<A>, $($rest: Servers<A>),*> Servers<A> for ($first, $($rest,)*) {
            #[allow(non_snake_case)]
            fn collect(self, into: &mut Vec<ServerSpec>) {
                let ($first, $($rest,)*) = self;
                $first.collect(into);
                $($rest.collect(into);)*
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(S1 S2 S3 S4 S5 S6 S7 S8);

pub struct ServerSpec {
    /// It is bound before the first step, and closed after the last release.
    pub(crate) only_probes: bool,
    /// Called after the last step, in a task of its own.
    pub(crate) bind: Box<dyn FnOnce(ServerContext) -> Binding + Send>,
}

pub(crate) type Binding = BoxFuture<'static, Result<Bound, BoxError>>;

pub(crate) struct Bound {
    pub(crate) address: String,
    /// Accepts until [`Gate::closing`]. It is itself one of [`Gate::connections`], and is dropped
    /// without being polled if another server fails to bind.
    pub(crate) serve: BoxFuture<'static, Result<(), BoxError>>,
}

#[derive(Clone)]
pub(crate) struct ServerContext {
    pub(crate) access: Arc<Access>,
    pub(crate) gate: Gate,
}

impl ServerContext {
    pub(crate) fn link<A: Lifespan>(&self) -> Link<A> {
        Link::new(self.access.slot, 0)
    }
}

/// How the engine steers a group of servers. The tokens fire in this order.
#[derive(Clone, Default)]
pub(crate) struct Gate {
    /// Ask clients to move away.
    pub(crate) draining: CancellationToken,
    /// Close the listeners and the idle connections.
    pub(crate) closing: CancellationToken,
    /// The connections are being aborted.
    pub(crate) out_of_time: CancellationToken,
    /// The teardown is over, or the runtime has gone.
    pub(crate) ended: CancellationToken,
    /// Every task that can run a handler. The stop waits for these, and at last aborts them.
    pub(crate) connections: Arc<Tracker>,
}

impl Gate {
    pub(crate) fn close(&self) {
        self.draining.cancel();
        self.closing.cancel();
    }

    pub(crate) fn cut(&self) {
        self.out_of_time.cancel();
        self.connections.cancel();
    }
}
