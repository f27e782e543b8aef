//! How a connection ends: at once if it is idle, and otherwise after its requests.

use std::fmt::Display;
use std::pin::Pin;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::activity::Activity;
use crate::journal::log;
use crate::server::Gate;

/// For a request head, from the connect or from its first byte. hyper's own timeout would also
/// close idle connections, which races with load balancers that keep theirs for longer.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

/// The same during the stop, and for an HTTP/2 client's answer to GOAWAY.
pub(super) const MOMENT: Duration = Duration::from_secs(1);

/// An HTTP library's future for one connection.
pub(crate) trait Graceful: Future<Output = Result<(), Self::Error>> {
    type Error: Display;

    /// Takes no more requests, and ends after those in progress.
    fn graceful_shutdown(self: Pin<&mut Self>);
}

/// Each `?` is the connection ending by itself.
pub(crate) async fn drive(
    mut connection: Pin<&mut impl Graceful>,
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
    connection: &mut Pin<&mut impl Graceful>,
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
