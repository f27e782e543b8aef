//! What is going on in one connection. No HTTP library says so, so `Watched` and `InFlight` record
//! it.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::limits::Limits;
use super::unsent::Unsent;
use crate::server::{DropCause, Idleness, Occupant, ServerContext};

pub(crate) struct Activity {
    pub(crate) context: ServerContext,
    pub(crate) limits: Arc<Limits>,
    opened: Instant,
    /// When it was last busy, in milliseconds since it was opened.
    idle_since: AtomicU64,
    /// Complete request heads.
    requests: AtomicU32,
    /// Requests whose response is not yet handed over, and HTTP/2's stream tasks.
    busy: AtomicU32,
    reads: AtomicU32,
    reads_when_last_busy: AtomicU32,
    pub(crate) http2: Flag,
    /// An HTTP/2 client has sent its settings, and has not begun a request.
    pub(super) unused_channel: Flag,
    pub(crate) write_blocked: Flag,
    /// The socket took nothing for too long, and has failed.
    pub(super) stalled: Flag,
    pub(super) unsent: Unsent,
    /// The connection is to end after the requests that it has.
    pub(super) retired: Flag,
    /// An HTTP/2 stream will never end, so the library will not close the connection by itself.
    pub(crate) stuck: Flag,

    pub(crate) draining: Flag,
    task: OnceLock<Waker>,
    /// Makes the socket ask the kernel for unread bytes, which tokio may not have heard of yet.
    pub(crate) closing: Flag,

    /// The socket has gone to a task of the user's, where only failing it can end it.
    pub(crate) upgraded: Flag,
    pub(crate) cut: Flag,
    pub(crate) reader: AtomicWaker,
    pub(crate) writer: AtomicWaker,
    pub(crate) socket_dropped: Notify,
}

#[derive(Default)]
pub(crate) struct Flag(AtomicBool);

impl Flag {
    pub(crate) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub(crate) fn set(&self, value: bool) {
        self.0.store(value, Relaxed);
    }
}

/// Counts as work in progress for as long as it lives.
pub(crate) struct Busy(Arc<Activity>);

impl Activity {
    pub(crate) fn new(context: ServerContext, limits: Arc<Limits>) -> Arc<Self> {
        let [requests, busy, reads, reads_when_last_busy] = Default::default();
        let [http2, write_blocked, stalled, retired, draining, closing, upgraded, cut] =
            Default::default();
        let [unused_channel, stuck] = Default::default();
        let (idle_since, unsent, task, reader, writer, socket_dropped) = Default::default();
        Arc::new(Self {
            context,
            limits,
            opened: Instant::now(),
            idle_since,
            requests,
            busy,
            reads,
            reads_when_last_busy,
            http2,
            unused_channel,
            write_blocked,
            stalled,
            unsent,
            retired,
            stuck,
            draining,
            task,
            closing,
            upgraded,
            cut,
            reader,
            writer,
            socket_dropped,
        })
    }

    pub(super) fn opened(&self) -> Instant {
        self.opened
    }

    pub(super) fn idle_since(&self) -> Instant {
        self.opened() + Duration::from_millis(self.idle_since.load(Relaxed))
    }

    /// Lets `retire` and the drain wake the task that calls this.
    pub(crate) async fn belongs_to_this_task(&self) {
        let _ = self.task.set(poll_fn(|cx| Poll::Ready(cx.waker().clone())).await);
    }

    /// Polls `event` once, with a waker that sets `draining` and wakes this task. The caller must
    /// keep `event` alive. Polling it with the connection would lock a mutex that all of them share.
    pub(super) fn drain_on(self: &Arc<Self>, event: Pin<&mut impl Future>) {
        if event.poll(&mut Context::from_waker(&self.clone().into())).is_ready() {
            self.draining.set(true);
        }
    }

    /// It is to end after the requests that it has.
    pub(super) fn is_leaving(&self) -> bool {
        self.draining.get() || self.retired.get()
    }

    /// Why a response that ends early now does so. `None` if it is simply the client's choice.
    pub(super) fn cause_of_loss(&self) -> Option<DropCause> {
        let stall = self.stalled.get().then_some(DropCause::Stall);
        stall.or(self.draining.get().then_some(DropCause::Stop))
    }

    pub(crate) fn requests(&self) -> u32 {
        self.requests.load(Relaxed)
    }

    pub(crate) fn reads(&self) -> u32 {
        self.reads.load(Relaxed)
    }

    // These two counters have one writer, which spares an atomic add.
    pub(crate) fn count_request(&self) {
        self.requests.store(self.requests().checked_add(1).unwrap_or(1), Relaxed);
    }

    pub(crate) fn count_read(&self) {
        self.reads.store(self.reads().wrapping_add(1), Relaxed);
    }

    pub(crate) fn busy(self: &Arc<Self>) -> Busy {
        self.begin_work();
        Busy(self.clone())
    }

    /// [`Self::busy`] for a caller that has an `Arc` already, and will call [`Self::end_work`].
    pub(super) fn begin_work(&self) {
        self.busy.fetch_add(1, Relaxed);
    }

    pub(super) fn end_work(&self) {
        // Only the last one has to read the clock.
        let leave_others = |busy: u32| (busy > 1).then(|| busy - 1);
        if self.busy.fetch_update(Relaxed, Relaxed, leave_others).is_ok() {
            return;
        }
        let age = self.opened().elapsed().as_millis();
        self.idle_since.store(u64::try_from(age).unwrap_or(u64::MAX), Relaxed);
        self.reads_when_last_busy.store(self.reads(), Relaxed);
        self.busy.fetch_sub(1, Relaxed);
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.busy.load(Relaxed) > 0
    }

    /// The client has connected, or begun another HTTP/1 request, without finishing its head.
    pub(crate) fn expects_head(&self) -> bool {
        let heard = self.reads() != self.reads_when_last_busy.load(Relaxed);
        (self.requests() == 0 && !self.unused_channel.get())
            || (heard && !self.is_busy() && !self.http2.get())
    }

    /// Waits for `condition`, but registers no waker. So poll it right after the connection, and
    /// use it only for what changes while the connection is polled.
    pub(crate) async fn until(&self, condition: impl Fn(&Self) -> bool) {
        poll_fn(|_| if condition(self) { Poll::Ready(()) } else { Poll::Pending }).await;
    }
}

impl Occupant for Activity {
    fn is_at_work(&self) -> bool {
        self.is_busy() || self.upgraded.get() || self.write_blocked.get()
    }

    fn idleness(&self) -> Option<Idleness> {
        let idleness = Idleness { has_had_requests: self.requests() > 0, since: self.idle_since() };
        (!self.is_at_work() && !self.retired.get()).then_some(idleness)
    }

    fn retire(&self) {
        self.retired.set(true);
        self.task.get().into_iter().for_each(Waker::wake_by_ref);
    }
}

impl Wake for Activity {
    fn wake(self: Arc<Self>) {
        self.draining.set(true);
        self.task.get().into_iter().for_each(Waker::wake_by_ref);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.end_work();
    }
}
