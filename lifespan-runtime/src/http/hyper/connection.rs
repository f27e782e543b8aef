//! One connection on hyper, with its HTTP/2 streams and its upgraded socket.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto::{self, UpgradeableConnection};

use super::respond::Responder;
use super::service::Open;
use super::stream_limit::limited;
use super::{HyperServer, Peer};
use crate::http::connection::limits::PING_AFTER;
use crate::http::connection::{Activity, Graceful, Transport, drive, outlived};
use crate::report::BoxError;
use crate::server::Socket;

/// The time limit for the answer to a ping whose interval the user has chosen, as in tonic.
const PING_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) type Builder = auto::Builder<StreamExecutor>;
pub(crate) type Configure = Box<dyn Fn(&mut Builder) + Send + Sync>;

type Connection<'b> = UpgradeableConnection<'b, TokioIo<Transport>, Responder, StreamExecutor>;

pub(super) async fn serve(
    socket: Box<dyn Socket>,
    peer: Peer,
    open: Open,
    server: Arc<HyperServer>,
) {
    let activity = Activity::new(server.context.clone(), server.settings.limits_for(&*socket));
    let _cut = CutOnDrop(&activity);
    {
        let Some((socket, peer)) = server.settings.open(socket, peer, &activity).await else {
            return;
        };
        let mut respond = open(peer.clone()).await;
        if let Some(protocol) = &server.protocol {
            respond = protocol.around(&server.context, peer, respond);
        }
        let responder = Responder { respond, server: server.clone(), activity: activity.clone() };
        let builder = builder(&server, &activity);
        let socket = TokioIo::new(socket);
        let connection = pin!(builder.serve_connection_with_upgrades(socket, responder));
        drive(connection, &activity).await;
    }
    // hyper is done with an upgraded socket, but the stop still has to wait for it.
    if activity.upgraded.get() {
        tokio::select! {
            () = activity.socket_dropped.notified() => {}
            () = outlived(&activity) => {}
        }
    }
}

pub(super) fn builder(server: &HyperServer, activity: &Arc<Activity>) -> Builder {
    let limits = activity.limits.http2;
    let mut builder = Builder::new(StreamExecutor(activity.clone()));
    builder.http1().half_close(activity.limits.half_close);

    let mut http2 = builder.http2();
    // For WebSockets over HTTP/2.
    http2.enable_connect_protocol();
    http2.initial_stream_window_size(limits.stream_window);
    http2.initial_connection_window_size(limits.connection_window);
    // To hyper `None` is no limit, which is tonic's default but not axum's.
    if limits.streams.is_some() || server.protocol.is_some() {
        http2.max_concurrent_streams(limits.streams);
    }
    if let Some(bytes) = limits.header_bytes {
        http2.max_header_list_size(bytes);
    }
    let (interval, timeout) = match limits.ping_every {
        Some(interval) => (interval, PING_TIMEOUT),
        None => (PING_AFTER, PING_AFTER),
    };
    http2.timer(TokioTimer::new()).keep_alive_interval(interval).keep_alive_timeout(timeout);

    if let Some(configure) = &server.configure {
        // Without a timer, hyper would panic if the user set its own limit for a head.
        builder.http1().timer(TokioTimer::new()).header_read_timeout(None);
        configure(&mut builder);
    }
    builder
}

impl Graceful for Connection<'_> {
    type Error = BoxError;

    fn graceful_shutdown(self: Pin<&mut Self>) {
        UpgradeableConnection::graceful_shutdown(self);
    }
}

/// When the stop aborts the connection's task, this fails its upgraded socket. That ends the user's
/// task which has the socket, and which we cannot abort.
struct CutOnDrop<'a>(&'a Activity);

impl Drop for CutOnDrop<'_> {
    fn drop(&mut self) {
        if self.0.upgraded.get() {
            self.0.cut.set(true);
            self.0.reader.wake();
            self.0.writer.wake();
        }
    }
}

/// Runs HTTP/2's streams as tracked tasks, where hyper's usual executor would detach them.
#[derive(Clone)]
#[allow(unnameable_types, reason = "it is only a parameter of the builder that `hyper` lends")]
pub struct StreamExecutor(Arc<Activity>);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for StreamExecutor {
    fn execute(&self, stream: F) {
        let busy = self.0.busy();
        self.0.context.spawn(limited(stream).map(|()| drop(busy)));
    }
}
