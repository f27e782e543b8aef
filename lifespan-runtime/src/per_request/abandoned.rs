//! Decides when to drop an acquire whose request is over.
//!
//! Dropping one in mid-flight can do harm: sqlx then leaves a MySQL connection inside its
//! transaction. Keeping them all lets an empty pool collect a queue without end. So only those are
//! dropped that are far back in the queue and are not moving. Once the stop has begun, so is any that
//! is not moving, since the stop would wait for it in vain.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::base::sync::Mutex;
use crate::state::Queue;

/// An acquire that nothing has woken for this long is taken to be waiting in a queue.
const STILL: Duration = Duration::from_millis(250);

/// The same at the stop, for one at the front of the queue, which may be waiting for a slow reply.
const STILL_AT_THE_STOP: Duration = Duration::from_secs(3);

/// For an acquire that waits by trying again and again, and so is never still.
const LONGEST: Duration = Duration::from_secs(2);

/// Runs `acquire`. Gives `None` if it should be dropped, which is only ever after `request_over`.
pub(super) async fn unless_surplus<T>(
    queue: &Queue,
    request_over: &CancellationToken,
    stopping: &CancellationToken,
    mut acquire: Pin<&mut impl Future<Output = T>>,
) -> Option<T> {
    let progress = Arc::new(Progress {
        woken: AtomicBool::new(true),
        last: Mutex::new(Instant::now()),
        task: AtomicWaker::new(),
    });
    let surplus = async {
        tokio::select! {
            biased;
            _place = queue.protected.acquire() => {
                request_over.cancelled().await;
                stopping.cancelled().await;
                progress.stalled(STILL_AT_THE_STOP).await;
            }
            () = async { request_over.cancelled().await; progress.stalled(STILL).await } => {}
        }
    };
    tokio::select! {
        biased;
        output = poll_fn(|cx| progress.poll(acquire.as_mut(), cx)) => Some(output),
        () = surplus => None,
    }
}

/// The acquire's own waker, which tells its progress from the other reasons to poll its task.
struct Progress {
    woken: AtomicBool,
    last: Mutex<Instant>,
    task: AtomicWaker,
}

impl Progress {
    fn poll<F: Future>(
        self: &Arc<Self>,
        acquire: Pin<&mut F>,
        cx: &mut Context<'_>,
    ) -> Poll<F::Output> {
        self.task.register(cx.waker());
        if !self.woken.swap(false, SeqCst) {
            return Poll::Pending;
        }
        let polled = acquire.poll(&mut Context::from_waker(&Waker::from(self.clone())));
        *self.last.lock() = Instant::now();
        polled
    }

    async fn stalled(&self, still: Duration) {
        let latest = Instant::now() + LONGEST;
        let due = || latest.min(*self.last.lock() + still);
        while Instant::now() < due() {
            sleep_until(due()).await;
        }
    }
}

impl Wake for Progress {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, SeqCst);
        self.task.wake();
    }
}
