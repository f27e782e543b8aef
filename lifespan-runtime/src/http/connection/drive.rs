//! When a connection is told to end, and how long it is waited for after that.

use std::fmt::Display;
use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Either;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep, sleep_until, timeout, timeout_at};

use super::activity::Activity;
use crate::base::output::log;
use crate::server::Occupant;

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

/// Serves until the connection should be dropped.
pub(crate) fn drive(
    connection: Pin<&mut impl Graceful>,
    activity: &Arc<Activity>,
) -> impl Future<Output = ()> {
    Race { one: serve(connection, activity), other: outlived(activity) }.map(drop)
}

/// Retires the connection at its maximum age, and resolves when the grace after that is over.
pub(crate) fn outlived(activity: &Activity) -> impl Future<Output = ()> {
    let Some(max) = activity.limits.max_age else { return Either::Left(pending()) };
    // Boxed, so that only servers with this setting pay for its timer in each connection.
    Either::Right(Box::pin(async move {
        // Clients that connected together would otherwise all come back together.
        let retires = activity.opened() + max.age.mul_f64(1.0 - fastrand::f64() / 10.0);
        sleep_until(retires).await;
        activity.retire();
        sleep_until(retires + max.grace).await;
        if activity.is_busy() || activity.upgraded.get() {
            log!(warn, "a connection was still in use at the end of its maximum age and grace");
        }
    }))
}

/// Each `?` is the connection ending by itself.
async fn serve(mut connection: Pin<&mut impl Graceful>, activity: &Arc<Activity>) -> Option<()> {
    let connection = &mut connection;
    let mut draining = pin!(activity.context.draining());
    activity.drain_on(draining.as_mut());

    // Once it is leaving, HTTP/1 responses say `Connection: close`, which ends the connection.
    if until(connection, first(activity.until(Activity::is_leaving), neglected(activity))).await? {
        let http2 = activity.until(|activity| activity.http2.get());
        let retired = activity.until(|activity| activity.retired.get());
        if until(connection, first(http2, first(retired, activity.context.closing()))).await? {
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
        let overdue = match first(head_begun, Alarm::at(since + activity.limits.idle)).await {
            true => {
                let unused = activity.until(|activity| activity.unused_channel.get());
                timeout(activity.limits.head, first(next_request(activity), unused)).await.is_err()
            }
            false => !activity.is_busy() && activity.idle_since() <= since,
        };
        if overdue {
            return;
        }
    }
}

/// Waits for an HTTP/1 request that is on its way as the connection is told to end.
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
        let stuck = activity.stuck.get() && !activity.write_blocked.get();
        let patience = if stuck { MOMENT } else { activity.limits.download };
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
    /// A `Sleep` that is cheap to poll with every request, since it registers its waker only once.
    /// A connection stays in one task, so that waker stays right.
    struct Alarm {
        #[pin]
        sleep: Sleep,
        is_set: bool,
    }
}

impl Alarm {
    fn at(time: Instant) -> Self {
        Self { sleep: sleep_until(time), is_set: false }
    }
}

impl Future for Alarm {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let alarm = self.project();
        if std::mem::replace(alarm.is_set, true) && !alarm.sleep.is_elapsed() {
            return Poll::Pending;
        }
        // In a task that has used up its budget, the timer would not register the waker.
        unconstrained(alarm.sleep).poll_unpin(cx)
    }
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

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let race = self.project();
        match race.one.poll(cx) {
            Poll::Ready(output) => Poll::Ready(Either::Left(output)),
            Poll::Pending => race.other.poll(cx).map(Either::Right),
        }
    }
}
