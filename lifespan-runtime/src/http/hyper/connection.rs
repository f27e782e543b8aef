//! One connection on hyper, with its HTTP/2 streams and its upgraded socket.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::conn::auto::{Builder, UpgradeableConnection};

use super::respond::Responder;
use super::service::Open;
use super::stream_limit::limited;
use super::{Peer, Site};
use crate::base::tracker::Label;
#[cfg(feature = "tls")]
use crate::http::connection::tls;
use crate::http::connection::{Activity, Graceful, PING_AFTER, Socket, Transport, Watched, drive};
use crate::report::BoxError;

/// For the answer to a ping whose interval the user has chosen, as in tonic.
const PING_TIMEOUT: Duration = Duration::from_secs(20);

type Connection<'b> = UpgradeableConnection<'b, TokioIo<Transport>, Responder, Streams>;

pub(super) async fn serve(socket: Box<dyn Socket>, peer: Peer, open: Open, site: Arc<Site>) {
    let activity = Arc::new(Activity::default());
    let _cut = CutOnDrop(&activity);
    {
        let socket = Watched::new(socket, activity.clone());
        #[cfg(feature = "tls")]
        let Some((socket, peer)) =
            tls::open(socket, peer, site.tls.as_ref(), &site.context.gate).await
        else {
            return;
        };
        let mut respond = open(peer.clone()).await;
        if let Some(protocol) = &site.protocol {
            respond = protocol.around(&site.context, peer, respond);
        }
        let responder = Responder { respond, site: site.clone(), activity: activity.clone() };
        let mut builder = Builder::new(Streams { site: site.clone(), activity: activity.clone() });
        // For WebSockets over HTTP/2.
        builder.http2().enable_connect_protocol();
        let settings = site.protocol.as_ref().map(|protocol| protocol.http2());
        if let Some(settings) = settings {
            builder.http2().max_concurrent_streams(settings.max_streams);
        }
        let (interval, timeout) = match settings.and_then(|settings| settings.ping_every) {
            Some(interval) => (interval, PING_TIMEOUT),
            None => (PING_AFTER, PING_AFTER),
        };
        builder.http2().timer(TokioTimer::new());
        builder.http2().keep_alive_interval(interval).keep_alive_timeout(timeout);
        let socket = TokioIo::new(socket);
        let connection = pin!(builder.serve_connection_with_upgrades(socket, responder));
        drive(connection, &activity, &site.context.gate).await;
    }
    // hyper is done with an upgraded socket, but the stop still has to wait for it.
    if activity.upgraded.get() {
        activity.socket_dropped.notified().await;
    }
}

impl Graceful for Connection<'_> {
    type Error = BoxError;

    fn graceful_shutdown(self: Pin<&mut Self>) {
        UpgradeableConnection::graceful_shutdown(self);
    }
}

/// If the connection's task is aborted, so is whoever has its upgraded socket.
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
struct Streams {
    site: Arc<Site>,
    activity: Arc<Activity>,
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, stream: F) {
        let (context, busy) = (&self.site.context, self.activity.busy());
        context.gate.connections.spawn(
            &context.access.runtime,
            Label::default(),
            limited(stream).map(|()| drop(busy)),
        );
    }
}
