//! One connection, and how it ends: at once if it is idle, and otherwise after its requests.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto::{Builder, UpgradeableConnection};
use tokio::time::{sleep, timeout};

use super::activity::Activity;
use super::respond::Responder;
use super::service::Open;
use super::socket::{Socket, Watched};
#[cfg(feature = "tls")]
use super::tls::{self, Transport};
use super::{Peer, Site};
use crate::journal::log;
use crate::server::Gate;
use crate::tracker::Label;

/// For a request head, from the connect or from its first byte. hyper's own timeout would also
/// close idle connections, which races with load balancers that keep theirs for longer.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

/// The same during the stop, and for an HTTP/2 client's answer to GOAWAY.
pub(super) const MOMENT: Duration = Duration::from_secs(1);

#[cfg(not(feature = "tls"))]
type Transport = Watched;
type Connection<'b> = UpgradeableConnection<'b, TokioIo<Transport>, Responder, Streams>;

pub(super) async fn serve(socket: Box<dyn Socket>, peer: Peer, open: Open, site: Arc<Site>) {
    let activity = Arc::new(Activity::default());
    let _cut = CutOnDrop(&activity);
    {
        let socket = Watched { socket, activity: activity.clone() };
        #[cfg(feature = "tls")]
        let Some((socket, peer)) = tls::open(socket, peer, &site).await else { return };
        let mut respond = open(peer.clone()).await;
        if let Some(protocol) = &site.protocol {
            respond = protocol.around(&site.context, peer, respond);
        }
        let responder = Responder { respond, site: site.clone(), activity: activity.clone() };
        let mut builder = Builder::new(Streams { site: site.clone(), activity: activity.clone() });
        // For WebSockets over HTTP/2.
        builder.http2().enable_connect_protocol();
        let socket = TokioIo::new(socket);
        let connection = pin!(builder.serve_connection_with_upgrades(socket, responder));
        drive(connection, &activity, &site.context.gate).await;
    }
    // hyper is done with an upgraded socket, but the stop still has to wait for it.
    if activity.upgraded.get() {
        activity.socket_dropped.notified().await;
    }
}

/// Each `?` is the connection ending by itself.
async fn drive(
    mut connection: Pin<&mut Connection<'_>>,
    activity: &Activity,
    gate: &Gate,
) -> Option<()> {
    // A child, because a token that all connections polled would be contended.
    let draining = gate.draining.child_token();
    activity.draining.set(draining.is_cancelled());
    let stalled = until(&mut connection, first(stalled(activity), draining.cancelled())).await?;
    activity.draining.set(true);

    // From here on HTTP/1 responses say `Connection: close`. HTTP/2 says it with GOAWAY, right away.
    let http2 = activity.until(|activity| activity.http2.get());
    if !stalled && !until(&mut connection, first(http2, gate.closing.cancelled())).await? {
        activity.closing.set(true);
        until(&mut connection, async {}).await?;
        if activity.expects_head() {
            let _ = until(&mut connection, timeout(MOMENT, next_request(activity))).await?;
        }
    }

    connection.as_mut().graceful_shutdown();
    until(&mut connection, async {}).await?;
    // hyper would wait without limit for the rest of a first head, or for a peer that is gone.
    match (activity.requests(), activity.http2.get()) {
        (0, _) => None,
        (_, true) => until(&mut connection, silent(activity)).await,
        (_, false) => until(&mut connection, std::future::pending()).await,
    }
}

/// Serves until `event`, or gives `None` if the connection ends first.
async fn until<T>(
    connection: &mut Pin<&mut Connection<'_>>,
    event: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        biased;
        ended = connection => {
            if let Err(error) = ended {
                log!(trace, %error, "connection failed");
            }
            None
        }
        output = event => Some(output),
    }
}

/// Whether `one` came before `other`.
async fn first(one: impl Future, other: impl Future) -> bool {
    tokio::select! {
        biased;
        _ = one => true,
        _ = other => false,
    }
}

fn next_request(activity: &Activity) -> impl Future<Output = ()> {
    let seen = activity.requests();
    activity.until(move |activity| activity.requests() != seen)
}

async fn stalled(activity: &Activity) {
    loop {
        activity.until(Activity::expects_head).await;
        if timeout(HEAD_TIMEOUT, next_request(activity)).await.is_err() {
            return;
        }
    }
}

/// The client has not answered GOAWAY, and nothing is left to send to it.
async fn silent(activity: &Activity) {
    let reads = activity.reads();
    loop {
        sleep(MOMENT).await;
        if activity.reads() == reads && !activity.is_busy() && !activity.write_blocked.get() {
            return;
        }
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
            &context.run.runtime,
            Label::default(),
            stream.map(|()| drop(busy)),
        );
    }
}
