//! What happens around each call, in place of what tonic's own server adds.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures_util::FutureExt;
use http::HeaderMap;
use tonic::Status;
use tonic::transport::server::TcpConnectInfo;
use tower::{Service, ServiceExt, service_fn};

use super::handles::Target;
use super::{concurrency, deadline, health};
use crate::base::output::log_error;
use crate::http::hyper::{
    Connect, IntoConnect, Protocol, Request, Respond, Response, is_grpc, prepared,
};
use crate::report::BoxError;
use crate::server::{Peer, RequestScope, ServerContext};

/// A service that a gRPC server can run.
#[diagnostic::on_unimplemented(
    message = "a lifespan gRPC server cannot run `{Self}`",
    note = "it takes a server that tonic generated, a `tonic::service::Routes` of several, or a \
            `Clone` tower service around either"
)]
pub trait GrpcService: 'static {
    #[doc(hidden)]
    fn answer_calls(self) -> Connect;
}

impl<S, B> GrpcService for S
where
    S: Service<http::Request<tonic::body::Body>, Response = http::Response<B>>,
    S: Clone + Send + 'static,
    S::Error: Into<BoxError>,
    S::Future: Send,
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    fn answer_calls(self) -> Connect {
        let service = prepared(self);
        let service = service_fn(move |request: Request| {
            service.clone().oneshot(request.map(tonic::body::Body::new)).map(|answer| {
                Ok::<_, Infallible>(match answer {
                    Ok(response) => response.map(Body::new),
                    Err(error) => status_of(error.into()).into_http(),
                })
            })
        });
        service.into_connect()
    }
}

/// The text of an error that is no `Status` was not written for clients.
fn status_of(error: BoxError) -> Status {
    Status::try_from_error(error).unwrap_or_else(|error| {
        log_error("a gRPC middleware failed", &error);
        internal()
    })
}

fn internal() -> Status {
    Status::internal("internal error")
}

#[derive(Default)]
pub(super) struct Grpc {
    pub(super) timeout: Option<Duration>,
    /// The names that health answers for, if it is switched on.
    pub(super) health: Option<Arc<[&'static str]>>,
    pub(super) concurrency: Option<usize>,
    pub(super) load_shed: bool,
}

impl Protocol for Grpc {
    fn around(&self, context: &ServerContext, peer: Peer, respond: Respond) -> Respond {
        let health = self.health.clone().map(|names| health::service(context.clone(), names));
        let tcp = TcpConnectInfo { local_addr: peer.local_addr(), remote_addr: peer.remote_addr() };
        let longest = self.timeout;
        let respond = match self.concurrency {
            Some(most) => concurrency::limited(respond, most, self.load_shed),
            None => respond,
        };

        Box::new(move |mut request| {
            let asked = deadline::asked_for(request.headers());
            if let Some(health) = health.as_ref().filter(|_| health::is_for(request.uri())) {
                let answer = health.clone().oneshot(request).map(|Ok(found)| found.map(Body::new));
                return deadline::within(asked, answer.boxed());
            }
            if request.extensions().get::<RequestScope>().is_some() {
                let target = Target(request.uri().clone());
                request.extensions_mut().insert(target);
            }
            request.extensions_mut().insert(tcp.clone());
            request.extensions_mut().insert(peer.clone());
            if !is_grpc(request.headers()) {
                return deadline::for_plain_http(longest, respond(request));
            }
            deadline::within(asked.into_iter().chain(longest).min(), respond(request))
        })
    }

    fn internal_error(&self, request: &HeaderMap) -> Option<fn() -> Response> {
        is_grpc(request).then_some(|| internal().into_http())
    }

    fn has_probes(&self) -> bool {
        self.health.is_some()
    }

    fn is_probe(&self, request: &Request) -> bool {
        self.has_probes() && health::is_check(request.uri())
    }

    fn unavailable(&self, request: &HeaderMap) -> Option<Response> {
        is_grpc(request).then(|| Status::unavailable("too many connections").into_http())
    }
}
