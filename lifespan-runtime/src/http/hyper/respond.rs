//! What happens around each request: probes, per-request fields, panics and `Connection: close`.

use std::convert::Infallible;
use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::thread;

use axum::response::IntoResponse;
use futures_util::future::BoxFuture;
use http::header::CONNECTION;
use http::{HeaderValue, Method, StatusCode, Version};
use hyper::body::Incoming;

use super::download::{Download, InFlight, Line};
use super::service::Respond;
use super::{HyperServer, Request, Response, per_request, upload};
use crate::http::connection::Activity;
use crate::per_request::OpenScope;
use crate::report::Problem;

pub(super) struct Responder {
    pub(super) respond: Respond,
    pub(super) server: Arc<HyperServer>,
    pub(super) activity: Arc<Activity>,
}

impl Responder {
    fn route(&self, mut request: Request) -> Handler {
        if let Some(probe) =
            self.server.settings.probe(request.method().as_str(), request.uri().path())
        {
            let server = self.server.clone();
            let future = Box::pin(async move {
                let (status, body) = probe.answer(&server.context).await;
                let status =
                    StatusCode::from_u16(status).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
                (status, probe.headers(), body).into_response()
            });
            return Handler { future, scope: None };
        }
        if self.activity.limits.only_probes
            && let Some(refusal) = self.server.refusal_unless_probe(&request)
        {
            return Handler { future: Box::pin(async { refusal }), scope: None };
        }
        let scope = self.server.context.request_scope().map(|scope| {
            let upload_timeout = self.activity.limits.upload(self.activity.http2.get());
            per_request::enter(&mut request, &scope, Some(upload_timeout));
            scope.open()
        });
        Handler { future: (self.respond)(request), scope }
    }
}

impl hyper::service::Service<http::Request<Incoming>> for Responder {
    type Response = http::Response<Download>;
    type Error = Infallible;
    type Future = ResponseFuture;

    fn call(&self, request: http::Request<Incoming>) -> ResponseFuture {
        let line = Line::of(&request);
        let http2 = request.version() == Version::HTTP_2;
        let in_flight = InFlight::new(&self.activity, http2, line);
        let failure =
            self.server.protocol.as_ref().and_then(|own| own.internal_error(request.headers()));
        let upload_limit = self.activity.limits.upload(http2);
        ResponseFuture {
            handler: self.route(request.map(|body| upload::bounded(body, upload_limit))),
            in_flight: Some(in_flight),
            failure,
        }
    }
}

/// What `RequestScope::around` does, without a second box around the handler's.
struct Handler {
    // First, so that it has let go of its values when the scope is dropped.
    future: BoxFuture<'static, Response>,
    scope: Option<OpenScope>,
}

impl Handler {
    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<thread::Result<Response>> {
        let handled = match catch_unwind(AssertUnwindSafe(|| self.future.as_mut().poll(cx))) {
            Ok(polled) => Ok(ready!(polled)),
            Err(panic) => Err(panic),
        };
        let Some(scope) = self.scope.take() else { return Poll::Ready(handled) };
        // A middleware's future may hold a value even after it has answered.
        let done = std::mem::replace(&mut self.future, Box::pin(pending()));
        let handled = catch_unwind(AssertUnwindSafe(|| drop(done))).and(handled);
        let Some(used) = scope.close() else { return Poll::Ready(handled) };
        self.future = Box::pin(used.answer(handled));
        self.poll(cx)
    }
}

pub(super) struct ResponseFuture {
    handler: Handler,
    in_flight: Option<InFlight>,
    failure: Option<fn() -> Response>,
}

impl Future for ResponseFuture {
    type Output = Result<http::Response<Download>, Infallible>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let handled = ready!(self.handler.poll(cx));
        let in_flight = self.in_flight.take().expect("polled after completion");
        let mut response = handled.unwrap_or_else(|panic| {
            in_flight.log_failure(&Problem::panic(panic));
            self.failure
                .map_or_else(|| StatusCode::INTERNAL_SERVER_ERROR.into_response(), |own| own())
        });

        let activity = in_flight.activity();
        if !activity.http2.get() {
            let tunnel = in_flight.line.method == Method::CONNECT && response.status().is_success();
            if tunnel || response.status() == StatusCode::SWITCHING_PROTOCOLS {
                activity.upgraded.set(true);
            } else if in_flight.ends_connection() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
        }
        Poll::Ready(Ok(Download::track(response, in_flight)))
    }
}
