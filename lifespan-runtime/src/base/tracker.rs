//! A set of things in progress, which the stop can wait for, cancel and name.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use slab::Slab;
use tokio::runtime;
use tokio::task::{AbortHandle, JoinHandle};

use super::sync::{Mutex, Padded, Sharded};

/// How an item is named if it overstays.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label {
    pub(crate) field: Option<usize>,
    pub(crate) site: Option<&'static Location<'static>>,
    /// That of the handle which it stands for.
    pub(crate) generation: u64,
}

impl Label {
    pub(crate) fn of(field: usize) -> Self {
        Self { field: Some(field), ..Self::default() }
    }

    /// Begins a sentence about it, unless its field's name says it all.
    pub(crate) fn subject(self) -> String {
        self.site.map(|site| format!("the work spawned at {site} ")).unwrap_or_default()
    }
}

#[derive(Default)]
pub(crate) struct Tracker {
    shards: Sharded<Arc<Padded<Mutex<Shard>>>>,
}

#[derive(Default)]
struct Shard {
    items: Slab<Item>,
    /// Tells an item from a later one under the same key.
    serial: u64,
    /// New tasks are cancelled as they start.
    closed: bool,
    /// What was dropped unfinished after it was cancelled.
    cut_short: Vec<Label>,
    waiters: Vec<Waker>,
}

struct Item {
    serial: u64,
    label: Label,
    abort: Option<AbortHandle>,
    /// In place of `abort`, for work that watches [`Ticket::poll_cancelled`].
    watcher: Option<Waker>,
    cancelled: bool,
}

/// Its tracker is busy for as long as this lives.
pub(crate) struct Ticket {
    shard: Arc<Padded<Mutex<Shard>>>,
    key: usize,
    serial: u64,
    /// The work ran to its end, even if it was cancelled meanwhile.
    pub(crate) finished: bool,
}

impl Tracker {
    /// For a few things at a time, where a shard for each thread would be a waste.
    pub(crate) fn small() -> Self {
        Self { shards: Sharded::single() }
    }

    pub(crate) fn ticket(&self, label: Label) -> Ticket {
        let shard = self.shards.mine();
        let mut locked = shard.0.lock();
        locked.serial += 1;
        let (serial, cancelled) = (locked.serial, locked.closed);
        let key =
            locked.items.insert(Item { serial, label, abort: None, watcher: None, cancelled });
        Ticket { shard: shard.clone(), key, serial, finished: false }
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
        self.launch(label, |ticket| runtime.spawn(ticket.track(future)))
    }

    /// The same in the current `LocalSet`.
    pub(crate) fn spawn_local(&self, label: Label, future: impl Future<Output = ()> + 'static) {
        self.launch(label, |ticket| tokio::task::spawn_local(ticket.track(future)));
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
        match shard.items.get_mut(key).filter(|item| item.serial == serial) {
            Some(Item { cancelled: true, .. }) => {
                drop(shard);
                task.abort();
            }
            Some(item) => item.abort = Some(task.abort_handle()),
            None => {}
        }
        task
    }

    /// Resolves once there is a moment with nothing in progress.
    pub(crate) async fn idle(&self) {
        poll_fn(|cx| {
            // All at once, since work in one shard may start more in another just before it ends.
            let mut shards: Vec<_> = self.shards.iter().map(|shard| shard.0.lock()).collect();
            let Some(busy) = shards.iter_mut().find(|shard| !shard.items.is_empty()) else {
                return Poll::Ready(());
            };
            if !busy.waiters.iter().any(|waiter| waiter.will_wake(cx.waker())) {
                busy.waiters.push(cx.waker().clone());
            }
            Poll::Pending
        })
        .await;
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.shards.iter().any(|shard| !shard.0.lock().items.is_empty())
    }

    /// Aborts the tasks that are in progress. What their drops spawn is left to run.
    pub(crate) fn cancel_present(&self) {
        let (mut aborts, mut watchers) = (Vec::new(), Vec::new());
        for shard in self.shards.iter() {
            for (_, item) in &mut shard.0.lock().items {
                item.cancelled = true;
                aborts.extend(item.abort.take());
                watchers.extend(item.watcher.take());
            }
        }
        aborts.iter().for_each(AbortHandle::abort);
        watchers.into_iter().for_each(Waker::wake);
    }

    /// Aborts every task, and every later one as it starts.
    pub(crate) fn cancel(&self) {
        self.shards.iter().for_each(|shard| shard.0.lock().closed = true);
        self.cancel_present();
    }

    /// What is in progress, each label once.
    pub(crate) fn labels(&self) -> Vec<Label> {
        self.collect(|shard| shard.items.iter().map(|(_, item)| item.label).collect())
    }

    /// What a cancellation has dropped unfinished since the last call, each label once.
    pub(crate) fn take_cut_short(&self) -> Vec<Label> {
        self.collect(|shard| std::mem::take(&mut shard.cut_short))
    }

    fn collect(&self, of: impl Fn(&mut Shard) -> Vec<Label>) -> Vec<Label> {
        let mut labels: Vec<_> = self.shards.iter().flat_map(|it| of(&mut it.0.lock())).collect();
        labels.sort_unstable();
        labels.dedup();
        labels
    }
}

impl Ticket {
    pub(crate) fn track<F>(self, future: F) -> Tracked<F> {
        Tracked { future, ticket: self }
    }

    /// For work that has no task of its own to abort. It must end itself once this is ready.
    pub(crate) fn poll_cancelled(&self, cx: &Context<'_>) -> Poll<()> {
        let mut shard = self.shard.0.lock();
        let item = &mut shard.items[self.key];
        if item.cancelled {
            return Poll::Ready(());
        }
        item.watcher.get_or_insert_with(|| cx.waker().clone()).clone_from(cx.waker());
        Poll::Pending
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut shard = self.shard.0.lock();
        let item = shard.items.remove(self.key);
        if item.cancelled && !self.finished && !shard.cut_short.contains(&item.label) {
            shard.cut_short.push(item.label);
        }
        let waiters =
            if shard.items.is_empty() { std::mem::take(&mut shard.waiters) } else { Vec::new() };
        drop(shard);
        waiters.into_iter().for_each(Waker::wake);
    }
}

pin_project_lite::pin_project! {
    /// Drops the future first, so that an idle tracker means that what it held is free.
    pub(crate) struct Tracked<F> {
        #[pin]
        future: F,
        ticket: Ticket,
    }
}

impl<F: Future> Future for Tracked<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let output = ready!(this.future.poll(cx));
        this.ticket.finished = true;
        Poll::Ready(output)
    }
}
