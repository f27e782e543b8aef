//! Serves a poem app over HTTP/1. poem's own server detaches its connections, so the stop could
//! not drop a handler that overruns. This runs them on hyper, as tasks of the context.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use lifespan::server::{ScopedResponse, ServerContext, ServerSet, Socket};
use lifespan::{Address, Lifespan, Link, Outcome, Peer, Reject, Servers, Unavailable};
use poem::http::header::CONNECTION;
use poem::http::uri::Scheme;
use poem::http::{HeaderValue, StatusCode};
use poem::web::{LocalAddr, RemoteAddr};
use poem::{Endpoint, Request, Response};

/// How long the stop waits for a request that may already be on its way.
const LAST_CALL: Duration = Duration::from_secs(1);

/// Handlers find the link as `Data<&Link<A>>`. If the state has `#[per_request]` fields, they also
/// find a `Data<&RequestScope>`.
pub struct PoemServer<E> {
    pub address: Address,
    pub app: E,
}

impl<A: Lifespan, E: Endpoint + 'static> Servers<A> for PoemServer<E> {
    fn add_to(self, set: &mut ServerSet<A>) {
        let (address, app) = (self.address, Arc::new(self.app));
        set.add(async move |link, context| {
            Ok(address.bind().await?.serve(context.clone(), move |socket, peer| {
                let connection =
                    Connection { app: app.clone(), link, context: context.clone(), peer };
                context.spawn(connection.serve(socket));
            }))
        });
    }
}

struct Connection<A, E> {
    app: Arc<E>,
    link: Link<A>,
    context: ServerContext,
    peer: Peer,
}

impl<A: Lifespan, E: Endpoint> Connection<A, E> {
    async fn serve(self, socket: Box<dyn Socket>) {
        let service = service_fn(|request| async {
            Ok::<_, Infallible>(hyper::Response::from(self.respond(request).await))
        });
        // With a timer, hyper gives a request's head 30 s.
        let mut http = http1::Builder::new();
        let mut serving =
            pin!(http.timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service));
        let last_call = async {
            self.context.closing().await;
            tokio::time::sleep(LAST_CALL).await;
        };
        tokio::select! {
            _ = &mut serving => return,
            () = last_call => serving.as_mut().graceful_shutdown(),
        }
        let _ = serving.await;
    }

    async fn respond(&self, request: hyper::Request<Incoming>) -> Response {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let [local, remote] = [self.peer.local_addr(), self.peer.remote_addr()]
            .map(|address| address.map(Into::into).unwrap_or_default());
        let mut request =
            Request::from((request, LocalAddr(local), RemoteAddr(remote), Scheme::HTTP));
        request.set_data(self.link);

        let handled = async {
            let Some(scope) = self.context.request_scope() else {
                return self.app.get_response(request).await;
            };
            request.set_data(scope.clone());
            scope.around(async { Scoped(self.app.get_response(request).await) }).await.0
        };
        let mut response = self.context.request(method.as_str(), uri.path(), handled).await;
        if self.context.draining().is_requested() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

/// The response that lifespan's own extractors give for `error`: a 503, a 500, or a `Reject`.
pub fn refusal(error: Unavailable) -> poem::Error {
    let (head, body) = error.to_http().into_parts();
    let mut response = Response::builder().status(head.status).body(body);
    *response.headers_mut() = head.headers;
    let mut refusal = poem::Error::from_response(response);
    if let Some(reject) = head.extensions.get::<Reject>() {
        refusal.set_data(reject.clone());
    }
    refusal
}

struct Scoped(Response);

impl ScopedResponse for Scoped {
    fn outcome(&self) -> Outcome {
        match self.0.extensions().get::<Reject>() {
            Some(_) => Outcome::Rejected(self.0.status().as_u16()),
            None => Outcome::Status(self.0.status().as_u16()),
        }
    }

    fn into_failure(self) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR.into())
    }
}
