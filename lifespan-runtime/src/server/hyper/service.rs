//! Erases the type of a user's service, so that the connection loop is compiled once.

use std::convert::Infallible;
use std::net::SocketAddr;

use axum::body::{Body, Bytes};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tower::{Service, ServiceExt};

use super::{Request, Response};
use crate::BoxError;

/// Answers the requests of one connection.
pub(crate) type Respond = Box<dyn Fn(Request) -> BoxFuture<'static, Response> + Send>;

/// Makes that for each new connection, from the peer's address.
pub struct Connect(pub(crate) Box<dyn Fn(SocketAddr) -> BoxFuture<'static, Respond> + Send>);

/// A service that a server can run. `M` only keeps the two impls apart.
#[diagnostic::on_unimplemented(
    message = "a lifespan server cannot run `{Self}`",
    note = "it takes a `Router<()>` (call `.with_state(link)`), any infallible tower service of \
            axum's requests, or what `into_make_service_with_connect_info::<SocketAddr>()` gives"
)]
pub trait IntoConnect<M> {
    fn into_connect(self) -> Connect;
}

pub enum ForEveryConnection {}
pub enum MadePerConnection {}

impl<S, B> IntoConnect<(ForEveryConnection, B)> for S
where
    S: Service<Request, Response = http::Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    fn into_connect(self) -> Connect {
        Connect(Box::new(move |_| Box::pin(std::future::ready(respond(self.clone())))))
    }
}

impl<M, S, B> IntoConnect<(MadePerConnection, B)> for M
where
    M: Service<SocketAddr, Response = S, Error = Infallible, Future: Send> + Clone + Send + 'static,
    S: Service<Request, Response = http::Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    fn into_connect(self) -> Connect {
        Connect(Box::new(move |peer| {
            self.clone().oneshot(peer).map(|Ok(service)| respond(service)).boxed()
        }))
    }
}

fn respond<S, B>(service: S) -> Respond
where
    S: Service<Request, Response = http::Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    Box::new(move |request| {
        service.clone().oneshot(request).map(|Ok(response)| response.map(Body::new)).boxed()
    })
}
