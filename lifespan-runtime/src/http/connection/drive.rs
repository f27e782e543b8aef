//! When a connection is told to end, and how long it is waited for after that.

use std::fmt::Display;
use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Either;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::activity::Activity;
use crate::base::output::log;

/// The time limit for a request head, from the connect or from its first byte.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

/// Closing an idle connection races with its next request, so the load balancer should be the one
/// to do it. Google's keep theirs for ten minutes.
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(11 * 60);

/// An HTTP/2 client is pinged after this long, and has as long again to answer. A ping queues behind
/// a response that the client has paused, so a shorter time would end slow downloads.
pub(crate) const PING_AFTER: Duration = Duration::from_secs(IDLE_TIMEOUT.as_secs() / 2);

/// The time limit for a request head during the stop, and for an HTTP/2 client's answer to GOAWAY.
pub(super) const MOMENT: Duration = Duration::from_secs(1);

/// An HTTP/1 connection is not idle for this long after a response: a busy client's next request is
/// already on its way, and it could not tell whether to send it again.
const TURNAROUND: Duration = Duration::from_millis(100);

/// A connection being served, which can be told to end after the requests that it has.
pub(crate) trait Graceful: Future<Output = Result<(), Self::Error>> {
    type Error: Display;

    fn graceful_shutdown(self: Pin<&mut Self>);
}

/// Serves until the connection should be dropped. Each `?` is the connection ending by itself.
pub(crate) async fn drive(
    mut connection: Pin<&mut impl Graceful>,
    activity: &Arc<Activity>,
) -> Option<()> {
    let connection = &mut connection;
    let mut draining = pin!(activity.context.draining());
    activity.drain_on(draining.as_mut()).await;

    // From the drain on, HTTP/1 responses say `Connection: close`, which ends the connection.
    let drain = activity.until(|activity| activity.draining.get());
    let retired = activity.until(|activity| activity.retired.get());
    if until(connection, first(drain, first(retired, neglected(activity)))).await? {
        let http2 = activity.until(|activity| activity.http2.get());
        if until(connection, first(http2, activity.context.closing())).await? {
            // A client that got GOAWAY before its first request would only connect again.
            let used = activity.until(|activity| activity.requests() > 0);
            let _ = until(connection, timeout_at(activity.opened() + MOMENT, used)).await?;
        } else {
            last_request(connection, activity).await?;
        }
    }

    let reads = activity.reads();
    connection.as_mut().graceful_shutdown();
    if activity.http2.get() {
        until(connection, goaway_ignored(activity, reads)).await
    } else if activity.requests() > 0 {
        until(connection, pending()).await
    } else {
        // Half of a first head would be waited for without limit.
        until(connection, async {}).await
    }
}

/// Resolves when the client takes too long over a request head, or has no more use for the
/// connection.
async fn neglected(activity: &Activity) {
    loop {
        let since = if activity.is_busy() { Instant::now() } else { activity.idle_since() };
        let head_begun = activity.until(Activity::expects_head);
        let overdue = match timeout_at(since + IDLE_TIMEOUT, head_begun).await {
            Ok(()) => timeout(HEAD_TIMEOUT, next_request(activity)).await.is_err(),
            Err(_) => !activity.is_busy() && activity.idle_since() <= since,
        };
        if overdue {
            return;
        }
    }
}

/// Waits for an HTTP/1 request that is on its way as the listener closes.
async fn last_request(connection: &mut Pin<&mut impl Graceful>, activity: &Activity) -> Option<()> {
    let sent = activity.until(|activity| !activity.is_busy() && !activity.write_blocked.get());
    until(connection, sent).await?;

    activity.closing.set(true);
    let seen = activity.requests();
    let heard = activity.until(|activity| activity.expects_head() || activity.requests() != seen);
    let _ = until(connection, timeout_at(activity.idle_since() + TURNAROUND, heard)).await?;
    if activity.expects_head() {
        let _ = until(connection, timeout(MOMENT, next_request(activity))).await?;
    }
    Some(())
}

/// Resolves when an HTTP/2 client is taken to ignore GOAWAY, for whose answer the library would
/// wait for ever. `reads` is the connection's count of reads from before GOAWAY was sent.
async fn goaway_ignored(activity: &Activity, reads: u32) {
    let sent = Instant::now();
    loop {
        sleep(MOMENT).await;
        // A client that has spoken since may be taking its time over a response's last bytes.
        let gone = activity.reads() == reads && !activity.write_blocked.get();
        let stuck = activity.retired.get() && !activity.write_blocked.get();
        let patience = if stuck { MOMENT } else { IDLE_TIMEOUT };
        let idle = activity.idle_since().max(sent).elapsed() >= patience;
        if !activity.is_busy() && (gone || idle || activity.requests() == 0) {
            return;
        }
    }
}

fn next_request(activity: &Activity) -> impl Future<Output = ()> {
    let seen = activity.requests();
    activity.until(move |activity| activity.requests() != seen)
}

/// Serves until `event`, or gives `None` if the connection ends first.
fn until<T>(
    connection: &mut Pin<&mut impl Graceful>,
    event: impl Future<Output = T>,
) -> impl Future<Output = Option<T>> {
    Race { one: connection, other: event }.map(|first| match first {
        Either::Left(ended) => {
            if let Err(error) = ended {
                log!(trace, %error, "connection failed");
            }
            None
        }
        Either::Right(output) => Some(output),
    })
}

/// Whether `one` came before `other`.
fn first(one: impl Future, other: impl Future) -> impl Future<Output = bool> {
    Race { one, other }.map(|first| matches!(first, Either::Left(_)))
}

pin_project_lite::pin_project! {
    /// A biased `select!`. In an `async fn`, that would hold each future twice, in every connection.
    struct Race<A, B> {
        #[pin]
        one: A,
        #[pin]
        other: B,
    }
}

impl<A: Future, B: Future> Future for Race<A, B> {
    type Output = Either<A::Output, B::Output>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let race = self.project();
        match race.one.poll(cx) {
            Poll::Ready(output) => Poll::Ready(Either::Left(output)),
            Poll::Pending => race.other.poll(cx).map(Either::Right),
        }
    }
}
