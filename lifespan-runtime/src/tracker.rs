//! A set of things in progress, which the stop can wait for, cancel and name.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use slab::Slab;
use tokio::runtime;
use tokio::task::{AbortHandle, JoinHandle};

use crate::plan::NodeId;
use crate::sync::{Mutex, Padded, Sharded};

/// How an entry is named if it overstays.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label {
    pub(crate) node: Option<NodeId>,
    pub(crate) site: Option<&'static Location<'static>>,
}

impl Label {
    pub(crate) fn of(node: NodeId) -> Self {
        Self { node: Some(node), site: None }
    }
}

#[derive(Default)]
pub(crate) struct Tracker {
    shards: Sharded<Arc<Padded<Mutex<Shard>>>>,
}

#[derive(Default)]
struct Shard {
    entries: Slab<Entry>,
    /// Tells an entry from a later one under the same key.
    serial: u64,
    cancelling: bool,
    waiters: Vec<Waker>,
}

struct Entry {
    serial: u64,
    label: Label,
    abort: Option<AbortHandle>,
}

/// Its tracker is busy for as long as this lives.
pub(crate) struct Ticket {
    shard: Arc<Padded<Mutex<Shard>>>,
    key: usize,
    serial: u64,
}

impl Tracker {
    pub(crate) fn ticket(&self, label: Label) -> Ticket {
        let shard = self.shards.mine();
        let mut locked = shard.0.lock();
        locked.serial += 1;
        let serial = locked.serial;
        let key = locked.entries.insert(Entry { serial, label, abort: None });
        Ticket { shard: shard.clone(), key, serial }
    }

    /// The tracker is busy until `future` has been dropped.
    pub(crate) fn spawn<F>(
        &self,
        runtime: &runtime::Handle,
        label: Label,
        future: F,
    ) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.launch(label, |ticket| runtime.spawn(Tracked { future, ticket }))
    }

    /// The same in the current `LocalSet`.
    #[cfg(feature = "actix")]
    pub(crate) fn spawn_local(&self, label: Label, future: impl Future<Output = ()> + 'static) {
        self.launch(label, |ticket| tokio::task::spawn_local(Tracked { future, ticket }));
    }

    /// Tracks the task that `spawn` starts, which must own the ticket.
    pub(crate) fn launch<T>(
        &self,
        label: Label,
        spawn: impl FnOnce(Ticket) -> JoinHandle<T>,
    ) -> JoinHandle<T> {
        let ticket = self.ticket(label);
        let (key, serial) = (ticket.key, ticket.serial);
        // Not under the lock: a runtime that has shut down drops the ticket on the spot.
        let task = spawn(ticket);
        let mut shard = self.shards.mine().0.lock();
        if shard.cancelling {
            drop(shard);
            task.abort();
        } else if let Some(entry) = shard.entries.get_mut(key).filter(|e| e.serial == serial) {
            entry.abort = Some(task.abort_handle());
        }
        task
    }

    /// Resolves once there is a moment with nothing in progress.
    pub(crate) async fn idle(&self) {
        poll_fn(|cx| {
            // All at once, since work in one shard may start more in another just before it ends.
            let mut shards: Vec<_> = self.shards.iter().map(|shard| shard.0.lock()).collect();
            let Some(busy) = shards.iter_mut().find(|shard| !shard.entries.is_empty()) else {
                return Poll::Ready(());
            };
            if !busy.waiters.iter().any(|waiter| waiter.will_wake(cx.waker())) {
                busy.waiters.push(cx.waker().clone());
            }
            Poll::Pending
        })
        .await;
    }

    /// Aborts every task, and those that start before [`Self::resume`].
    pub(crate) fn cancel(&self) {
        let mut aborts = Vec::new();
        for shard in self.shards.iter() {
            let mut shard = shard.0.lock();
            shard.cancelling = true;
            aborts.extend(shard.entries.iter_mut().filter_map(|(_, entry)| entry.abort.take()));
        }
        aborts.iter().for_each(AbortHandle::abort);
    }

    pub(crate) fn resume(&self) {
        self.shards.iter().for_each(|shard| shard.0.lock().cancelling = false);
    }

    /// What is in progress, each label once.
    pub(crate) fn labels(&self) -> Vec<Label> {
        let mut labels = Vec::new();
        for shard in self.shards.iter() {
            labels.extend(shard.0.lock().entries.iter().map(|(_, entry)| entry.label));
        }
        labels.sort_unstable();
        labels.dedup();
        labels
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut shard = self.shard.0.lock();
        let _entry = shard.entries.remove(self.key);
        let waiters =
            if shard.entries.is_empty() { std::mem::take(&mut shard.waiters) } else { Vec::new() };
        drop(shard);
        waiters.into_iter().for_each(Waker::wake);
    }
}

pin_project_lite::pin_project! {
    /// Drops the future first, so that an idle tracker means that what it held is free.
    struct Tracked<F> {
        #[pin]
        future: F,
        ticket: Ticket,
    }
}

impl<F: Future> Future for Tracked<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(cx)
    }
}
