//! One connection on actix-http, which ends by the same rules as one on hyper.

use std::cell::Cell;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use actix_http::error::DispatchError;
use actix_http::{HttpService, KeepAlive, Protocol};
use actix_service::boxed::{self, BoxService};
use actix_service::{ServiceFactory, fn_service};
use tokio_util::sync::CancellationToken;

use super::half_close::SharedTransport;
use super::protocol::Sniffed;
use super::respond::{ConnectionState, WorkerApp};
use super::settings::ActixSettings;
use crate::http::connection::limits::PING_AFTER;
use crate::http::connection::{Activity, Graceful, drive};
use crate::report::BoxError;
use crate::server::{Peer, Socket};

/// actix-http would allow any number of streams, with 16 MiB of headers each. These are hyper's
/// number of streams, and the size that actix-http allows an HTTP/1 head.
const HTTP2_STREAMS: u32 = 200;
const HTTP2_HEADER_BYTES: u32 = 128 * 1024;

type Io = (Sniffed, Protocol, Option<SocketAddr>);

/// A worker's HTTP service.
pub(super) struct HttpServices {
    http1: BoxService<Io, (), DispatchError>,
    /// A service of its own, because the setting for its pings is also HTTP/1's idle timeout.
    http2: BoxService<Io, (), DispatchError>,
    app: Rc<WorkerApp>,
    /// actix-http has one shutdown signal for all connections, and looks at it whenever one is
    /// polled. So each `Connection` writes its own state here just before it is polled.
    shutting_down: Rc<Cell<bool>>,
}

impl HttpServices {
    pub(super) async fn new(app: WorkerApp, actix: &ActixSettings) -> Result<Self, BoxError> {
        let (app, shutting_down) = (Rc::new(app), Rc::new(Cell::new(false)));
        let http1 = Self::service(app.clone(), shutting_down.clone(), KeepAlive::Os, actix).await?;
        let ping_every = app.settings.limits.http2.ping_every.unwrap_or(PING_AFTER);
        let http2 =
            Self::service(app.clone(), shutting_down.clone(), ping_every.into(), actix).await?;
        Ok(Self { http1, http2, app, shutting_down })
    }

    async fn service(
        app: Rc<WorkerApp>,
        signal: Rc<Cell<bool>>,
        keep_alive: KeepAlive,
        actix: &ActixSettings,
    ) -> Result<BoxService<Io, (), DispatchError>, BoxError> {
        let limits = app.settings.limits.clone();
        let on_connect = actix.on_connect.clone();
        let mut builder = HttpService::build();
        if let Some(bytes) = actix.write_buffer {
            builder = builder.h1_write_buffer_size(bytes);
        }
        if let Some((stream, whole)) =
            limits.http2.stream_window.zip(limits.http2.connection_window)
        {
            builder =
                builder.h2_initial_window_size(stream).h2_initial_connection_window_size(whole);
        }
        let factory = builder
            .keep_alive(keep_alive)
            // `drive` has the timeouts.
            .client_request_timeout(Duration::ZERO)
            .client_disconnect_timeout(actix.linger)
            // `SharedTransport` finds out whether such a client has left.
            .h1_allow_half_closed(true)
            .h2_max_concurrent_streams(limits.http2.streams.unwrap_or(HTTP2_STREAMS))
            .h2_max_header_list_size(limits.http2.header_bytes.unwrap_or(HTTP2_HEADER_BYTES))
            .graceful_shutdown_signal(move || {
                let signal = signal.clone();
                poll_fn(move |_| if signal.get() { Poll::Ready(()) } else { Poll::Pending })
            })
            .on_connect_ext(move |io: &Sniffed, data| {
                on_connect.iter().for_each(|on_connect| on_connect(&io.data.0, data));
                data.insert(io.data.0.clone());
                data.insert(io.data.1.clone());
            })
            .finish(fn_service(move |request| app.clone().respond(request)));
        let service = factory.new_service(()).await.map_err(|()| "actix-http did not start")?;
        Ok(boxed::service(service))
    }

    /// Like `HttpServer`, ask the app before each connection.
    pub(super) async fn ready(&self) -> Result<(), BoxError> {
        let ready = poll_fn(|cx| self.app.service.poll_ready(cx)).await;
        ready.map_err(|error| format!("the actix app cannot take requests: {error}").into())
    }

    pub(super) async fn serve(self: Rc<Self>, socket: Box<dyn Socket>, peer: Peer) {
        let activity =
            Activity::new(self.app.context.clone(), self.app.settings.limits_for(&*socket));
        let answering = Rc::new(Cell::new(false));
        let (gone, read_ahead) = (CancellationToken::new(), Rc::default());
        let client = ConnectionState {
            activity: activity.clone(),
            gone: gone.clone(),
            read_ahead,
            answering: answering.clone(),
        };
        let _gone = gone.drop_guard();
        let Some((socket, peer)) = self.app.settings.open(socket, peer, &activity).await else {
            return;
        };
        let serving = async {
            let address = peer.remote_addr();
            let transport = SharedTransport::new(socket);
            let (socket, protocol) = Sniffed::new(transport.clone(), (peer, client)).await?;
            let drops_abandoned = protocol == Protocol::Http1 && !activity.limits.half_close;
            let service = if protocol == Protocol::Http2 { &self.http2 } else { &self.http1 };
            tokio::select! {
                biased;
                served = service.call((socket, protocol, address)) => served,
                () = transport.client_left(&answering), if drops_abandoned => Ok(()),
            }
        };
        let connection = Connection { serving, closing: false, signal: &self.shutting_down };
        drive(pin!(connection), &activity).await;
    }
}

pin_project_lite::pin_project! {
    struct Connection<'a, F> {
        #[pin]
        serving: F,
        closing: bool,
        signal: &'a Cell<bool>,
    }
}

impl<F: Future> Future for Connection<'_, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.signal.set(self.closing);
        self.project().serving.poll(cx)
    }
}

impl<F: Future<Output = Result<(), DispatchError>>> Graceful for Connection<'_, F> {
    type Error = DispatchError;

    fn graceful_shutdown(self: Pin<&mut Self>) {
        *self.project().closing = true;
    }
}
