//! What happens around each request: probes, panics, `Connection: close`, and the end of an HTTP/2
//! stream whose client has gone.

use std::cell::Cell;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;

use actix_http::body::{BoxBody, MessageBody};
use actix_http::{ConnectionType, Method, Request, Response, StatusCode, Uri, Version};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::app::Service;
use super::download::{Download, InFlight, StreamTask};
use super::{reset, upload};
use crate::http::connection::{Activity, RequestLine};
use crate::http::probes::{Probe, RETRY_SOON};
use crate::http::settings::ConnectionSettings;
use crate::report::Problem;
use crate::server::ServerContext;

/// What the connections of one worker share.
pub(super) struct WorkerApp {
    pub(super) service: Service,
    pub(super) context: ServerContext,
    pub(super) settings: ConnectionSettings,
}

/// What a request knows of its connection.
#[derive(Clone)]
pub(super) struct ConnectionState {
    pub(super) activity: Arc<Activity>,
    pub(super) gone: CancellationToken,
    /// The bytes that `reset::watch` holds for all of its streams.
    pub(super) read_ahead: Rc<Cell<usize>>,
    /// On HTTP/1, whether a handler has yet to give its response.
    pub(super) answering: Rc<Cell<bool>>,
}

impl WorkerApp {
    pub(super) fn respond(
        self: Rc<Self>,
        mut request: Request,
    ) -> impl Future<Output = Result<Response<Download>, Infallible>> {
        let client: &ConnectionState = request.conn_data().expect("every connection has one");
        let http2 = request.version() == Version::HTTP_2;
        let line = (request.method().clone(), request.uri().clone());
        let in_flight = InFlight::new(&client.activity, http2, line);
        let only_probes = client.activity.limits.only_probes;
        let answering = client.answering.clone();
        answering.set(true);
        let mut stream = http2.then(|| client.clone()).map(|client| StreamTask {
            gone: client
                .gone
                .run_until_cancelled_owned(reset::watch(&mut request, client.read_ahead))
                .map(drop)
                .fuse()
                .boxed_local(),
            _tracked: self.context.track(),
        });
        upload::bound(&mut request, self.settings.limits.upload(http2));

        async move {
            let handler = AssertUnwindSafe(self.route(request, only_probes)).catch_unwind();
            let handled = match &mut stream {
                None => Some(handler.await),
                Some(stream) => tokio::select! {
                    biased;
                    () = &mut stream.gone => None,
                    handled = handler => Some(handled),
                },
            };
            answering.set(false);
            let answered = handled.is_some();
            let response = handled.and_then(|handled| {
                handled.map_err(|panic| in_flight.log_failure(&Problem::panic(panic))).ok()
            });
            let mut response = response.unwrap_or_else(Response::internal_server_error);

            let upgrades = response.status() == StatusCode::SWITCHING_PROTOCOLS;
            if !upgrades && in_flight.ends_connection() {
                response.head_mut().set_connection_type(ConnectionType::Close);
            }
            // These bodies are not read to their end.
            let unread = upgrades || in_flight.omits_body(response.status().as_u16());
            in_flight.answered.set(answered && (unread || response.body().size().is_eof()));
            Ok(response.map_body(|_, body| Download::new(body, in_flight, stream)))
        }
    }

    /// Takes the `Rc`, so that the app, which may hold handles, is dropped before the stream's
    /// `WorkGuard` lets the stop go on.
    async fn route(self: Rc<Self>, request: Request, only_probes: bool) -> Response<BoxBody> {
        match self.settings.probe(request.method().as_str(), request.path()) {
            Some(probe) => Box::pin(self.answer(probe)).await,
            None if only_probes => {
                let mut refusal = Response::build(StatusCode::SERVICE_UNAVAILABLE);
                refusal.insert_header(RETRY_SOON).finish().map_into_boxed_body()
            }
            None => self.service.call(request).await.unwrap_or_else(Response::from),
        }
    }

    async fn answer(&self, probe: Probe) -> Response<BoxBody> {
        let (status, body) = probe.answer(&self.context).await;
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
        let mut response = Response::build(status);
        for header in probe.headers() {
            response.insert_header(header);
        }
        response.body(body).map_into_boxed_body()
    }
}

impl RequestLine for (Method, Uri) {
    fn method_and_path(&self) -> (&str, &str) {
        (self.0.as_str(), self.1.path())
    }
}
