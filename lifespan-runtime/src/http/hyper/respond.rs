//! What happens around each request: probes, per-request fields, panics and `Connection: close`.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::response::IntoResponse;
use futures_util::future::BoxFuture;
use http::header::CONNECTION;
use http::{HeaderValue, Method, StatusCode, Uri, Version};
use hyper::body::Incoming;

use super::download::{Download, InFlight};
use super::service::Respond;
use super::{HyperServer, Request, Response, per_request, upload};
use crate::http::connection::{Activity, RequestLine};
use crate::report::Problem;

pub(super) struct Responder {
    pub(super) respond: Respond,
    pub(super) server: Arc<HyperServer>,
    pub(super) activity: Arc<Activity>,
}

impl Responder {
    fn route(&self, mut request: Request) -> BoxFuture<'static, Response> {
        if let Some(probe) =
            self.server.settings.probe(request.method().as_str(), request.uri().path())
        {
            let server = self.server.clone();
            return Box::pin(async move {
                let (status, body) = probe.answer(&server.context).await;
                let status =
                    StatusCode::from_u16(status).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
                (status, probe.headers(), body).into_response()
            });
        }
        if self.activity.limits.only_probes
            && let Some(refusal) = self.server.refusal_unless_probe(&request)
        {
            return Box::pin(async { refusal });
        }
        if let Some(scope) = self.server.context.request_scope() {
            let upload_timeout = self.activity.limits.upload(self.activity.http2.get());
            per_request::enter(&mut request, &scope, Some(upload_timeout));
            return Box::pin(scope.around((self.respond)(request)));
        }
        (self.respond)(request)
    }
}

impl hyper::service::Service<http::Request<Incoming>> for Responder {
    type Response = http::Response<Download>;
    type Error = Infallible;
    type Future = ResponseFuture;

    fn call(&self, request: http::Request<Incoming>) -> ResponseFuture {
        let line = (request.method().clone(), request.uri().clone());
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

impl RequestLine for (Method, Uri) {
    fn method_and_path(&self) -> (&str, &str) {
        (self.0.as_str(), self.1.path())
    }
}

pub(super) struct ResponseFuture {
    handler: BoxFuture<'static, Response>,
    in_flight: Option<InFlight>,
    failure: Option<fn() -> Response>,
}

impl Future for ResponseFuture {
    type Output = Result<http::Response<Download>, Infallible>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let handled = match catch_unwind(AssertUnwindSafe(|| self.handler.as_mut().poll(cx))) {
            Ok(polled) => Ok(ready!(polled)),
            Err(panic) => Err(Problem::panic(panic)),
        };
        let in_flight = self.in_flight.take().expect("polled after completion");
        let mut response = handled.unwrap_or_else(|problem| {
            in_flight.log_failure(&problem);
            self.failure
                .map_or_else(|| StatusCode::INTERNAL_SERVER_ERROR.into_response(), |own| own())
        });

        let activity = in_flight.activity();
        if !activity.http2.get() {
            let tunnel = in_flight.line.0 == Method::CONNECT && response.status().is_success();
            if tunnel || response.status() == StatusCode::SWITCHING_PROTOCOLS {
                activity.upgraded.set(true);
            } else if in_flight.ends_connection() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
        }
        Poll::Ready(Ok(Download::track(response, in_flight)))
    }
}
