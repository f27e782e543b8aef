//! Erases the type of a user's service, so that the connection loop is compiled once.

use std::any::Any;
use std::cell::RefCell;
use std::convert::Infallible;
use std::future::poll_fn;
use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::connect_info::Connected;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tower::{Service, ServiceExt};

use super::prepare::{prepared, shared_router};
use super::{Peer, Request, Response};
use crate::report::BoxError;
use crate::server::ServerContext;

/// Answers the requests of one connection.
pub(crate) type Respond = Box<dyn Fn(Request) -> BoxFuture<'static, Response> + Send>;

/// Makes a `Respond`, once the connection's peer is known.
pub(super) type Open = Box<dyn FnOnce(Peer) -> BoxFuture<'static, Respond> + Send>;

/// A service with its type erased. Only the library makes one, so no other crate can implement
/// the traits that give it.
pub struct Connect(pub(super) Box<dyn Fn() -> Open + Send>);

/// What a protocol on top of HTTP adds to every connection.
pub(crate) trait Protocol: Send + Sync {
    fn around(&self, context: &ServerContext, peer: Peer, respond: Respond) -> Respond;
    /// The answer to this request if its handler panics, unless that is HTTP's 500.
    fn internal_error(&self, request: &http::HeaderMap) -> Option<fn() -> Response>;
    /// Whether it answers probes in a way of its own.
    fn has_probes(&self) -> bool;
    fn is_probe(&self, request: &Request) -> bool;
    /// The refusal of this request by a full server, unless that is HTTP's 503.
    fn unavailable(&self, request: &http::HeaderMap) -> Option<Response>;
}

/// A service that an axum server can run. `M` only keeps the two impls apart, and is inferred.
#[diagnostic::on_unimplemented(
    message = "a lifespan server cannot run `{Self}`",
    note = "it takes a `Router<()>` (call `.with_state(link)`), any infallible tower service of \
            axum's requests, or what `into_make_service_with_connect_info::<SocketAddr>()` gives"
)]
pub trait IntoConnect<M> {
    #[doc(hidden)]
    fn into_connect(self) -> Connect;
}

/// Marks the [`IntoConnect`] of a service that is cloned for every connection.
pub enum ForEveryConnection {}

/// Marks the [`IntoConnect`] of a service that makes another from each connection's `Peer`.
pub enum MadePerConnection {}

impl<S, B> IntoConnect<(ForEveryConnection, B)> for S
where
    S: Service<Request, Response = http::Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    fn into_connect(self) -> Connect {
        let service = prepared(self);
        Connect(Box::new(move || {
            let service = service.clone();
            Box::new(|_| Box::pin(std::future::ready(respond(service))))
        }))
    }
}

impl<M, S, B> IntoConnect<(MadePerConnection, B)> for M
where
    M: Service<Peer, Response = S, Error = Infallible, Future: Send> + Clone + Send + 'static,
    S: Service<Request, Response = http::Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    fn into_connect(mut self) -> Connect {
        if let Some(router) = shared_router(&mut self) {
            return router.into_connect();
        }
        Connect(Box::new(move || {
            let make = self.clone();
            Box::new(|peer| {
                make.oneshot(peer).map(|Ok(service)| respond(prepared(service))).boxed()
            })
        }))
    }
}

fn respond<S, B>(service: S) -> Respond
where
    S: Service<Request, Response = http::Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    // A router is always ready. Calling it as it is spares a count that all cores would share.
    if let Some(router) = (&service as &dyn Any).downcast_ref::<Router>() {
        let router = RefCell::new(router.clone());
        return Box::new(move |request| {
            let mut route = router.borrow_mut().call(request);
            poll_fn(move |cx| route.poll_unpin(cx).map(|Ok(response)| response)).boxed()
        });
    }
    Box::new(move |request| {
        service.clone().oneshot(request).map(|Ok(response)| response.map(Body::new)).boxed()
    })
}

impl Connected<Self> for Peer {
    fn connect_info(peer: Self) -> Self {
        peer
    }
}

/// `0.0.0.0:0` on a Unix socket.
impl Connected<Peer> for SocketAddr {
    fn connect_info(peer: Peer) -> Self {
        peer.remote_addr().unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into())
    }
}
