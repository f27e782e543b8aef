//! The attempts of one field that the service has gone on without: those that failed, and those
//! whose value was replaced. A task for each releases it once nothing can reach it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use slab::Slab;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::attempt::Attempt;
use super::budget::GRACE;
use super::limit::Limit;
use crate::base::sync::Mutex;
use crate::report::{FailureKind, Problem};
use crate::step::{Cell, StoreGuard};

/// How long the next attempt waits for the last one to end, if that is blocking its thread.
const PATIENCE: Duration = Duration::from_secs(1);

/// How many may be blocking their threads before no further attempt is made.
const MOST_BLOCKED: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Discarded(Arc<Mutex<List>>);

#[derive(Default)]
struct List {
    attempts: Slab<Leftover>,
    /// Cancelled when the stop has no more time for this field, which cuts their releases short.
    out_of_time: Option<CancellationToken>,
}

struct Leftover {
    /// None of its steps is in progress any more.
    settled: CancellationToken,
    ended: CancellationToken,
    /// Its value, until nothing else can reach that.
    cell: Option<Weak<dyn Cell>>,
    /// It has a `release`, helpers or clean-ups.
    has_teardown: bool,
    /// When it was discarded, until its holders have been named in the log.
    unreported_since: Option<Instant>,
}

impl Leftover {
    /// Whether something other than the attempt holds the cell. That can be told only once it has
    /// settled, since a running check has a clone too.
    fn is_held(&self) -> bool {
        self.settled.is_cancelled()
            && self.cell.as_ref().is_some_and(|cell| cell.strong_count() > 1)
    }
}

/// An attempt that has just been discarded.
pub(super) struct Unwinding {
    list: Discarded,
    key: usize,
    settled: CancellationToken,
    ended: CancellationToken,
}

impl Unwinding {
    /// Waits for its release, unless that has to wait for a thread that is blocked.
    pub(super) async fn unwound(self) {
        let is_held = || self.list.0.lock().attempts.get(self.key).is_some_and(Leftover::is_held);
        if timeout(PATIENCE, self.settled.cancelled()).await.is_ok() && !is_held() {
            self.ended.cancelled().await;
        }
    }
}

impl Engine {
    /// Releases `attempt` as soon as nothing can reach its value. Its failures fail nothing.
    pub(super) fn discard(&self, attempt: Attempt) -> Unwinding {
        let id = attempt.reporter.id;
        self.records[id].discarded.add(attempt, Limit::of_a_release(&self.fields, id))
    }
}

impl Discarded {
    /// Spawns the task that releases `attempt`. `limit` counts from the beginning of that release.
    fn add(&self, mut attempt: Attempt, limit: Limit) -> Unwinding {
        attempt.reporter.discarded = true;
        attempt.abandon();
        let progress = Leftover {
            settled: CancellationToken::new(),
            ended: CancellationToken::new(),
            cell: attempt.cell.as_ref().map(Arc::downgrade),
            has_teardown: attempt.has_teardown(None),
            unreported_since: Some(Instant::now()),
        };
        let (settled, ended) = (progress.settled.clone(), progress.ended.clone());
        let mut list = self.0.lock();
        let out_of_time = list.out_of_time.get_or_insert_default().clone();
        let (key, this) = (list.attempts.insert(progress), self.clone());
        drop(list);
        let unwinding =
            Unwinding { list: self.clone(), key, settled: settled.clone(), ended: ended.clone() };
        let ended = ended.drop_guard();

        let unwind = async move {
            let store = attempt.reporter.fields.store.clone();
            let (_ended, guard) = (ended, StoreGuard::new(&store));
            attempt.settle().await;
            settled.cancel();
            // The `Weak` must go too, or the value could not be taken from its cell.
            let is_free = || {
                let progress = &mut this.0.lock().attempts[key];
                (!progress.is_held()).then(|| progress.cell = None)
            };
            store.once_let_go(is_free).await;
            // A value that comes free after the run is over gets the whole limit.
            let cut = Some(out_of_time).filter(|cut| !cut.is_cancelled());
            attempt.release(&limit.anew(cut)).await;
            drop((attempt, guard));
            this.0.lock().attempts.remove(key);
        };
        tokio::spawn(unwind.boxed());
        unwinding
    }

    /// Fails the next attempt if it could only add one more thread to those that hang.
    pub(super) fn check_room(&self) -> Result<(), Problem> {
        if self.count(|attempt| !attempt.settled.is_cancelled()) < MOST_BLOCKED {
            return Ok(());
        }
        let why =
            format!("was not tried: {MOST_BLOCKED} earlier attempts still block their threads");
        Err(Problem::new(FailureKind::Overstayed, why))
    }

    /// How many old values have a teardown that waits for their holders.
    pub(super) fn awaiting_release(&self) -> usize {
        self.count(|attempt| attempt.has_teardown && attempt.is_held())
    }

    pub(super) fn any_is_held(&self) -> bool {
        self.count(Leftover::is_held) > 0
    }

    /// Whether an old value has awaited its release for `patience`. Each value counts only once.
    pub(super) fn newly_overdue(&self, patience: Duration) -> bool {
        let mut list = self.0.lock();
        let waiting = list.attempts.iter_mut().filter(|(_, it)| it.has_teardown && it.is_held());
        let is_overdue = |since: &mut Instant| since.elapsed() >= patience;
        waiting.filter_map(|(_, it)| it.unreported_since.take_if(is_overdue)).count() > 0
    }

    /// Whether an old value awaits its release, and [`Self::newly_overdue`] has not counted it yet.
    pub(super) fn any_unreported(&self) -> bool {
        self.count(|it| it.has_teardown && it.is_held() && it.unreported_since.is_some()) > 0
    }

    fn count(&self, counts: impl Fn(&Leftover) -> bool) -> usize {
        self.0.lock().attempts.iter().filter(|(_, attempt)| counts(attempt)).count()
    }

    /// Waits for the release of the attempts that nothing holds. Returns `false` if one is still
    /// blocking its thread.
    pub(super) async fn join_within(&self, limit: &Limit) -> bool {
        if limit.bound(self.join(false)).await.is_ok() {
            return true;
        }
        self.0.lock().out_of_time.iter().for_each(CancellationToken::cancel);
        timeout(3 * GRACE, self.join(false)).await.is_ok()
    }

    /// If an attempt is being released, a token that is cancelled when that ends.
    pub(super) fn release_in_progress(&self) -> Option<CancellationToken> {
        let list = self.0.lock();
        let mut free =
            list.attempts.iter().filter(|(_, it)| it.settled.is_cancelled() && !it.is_held());
        free.find_map(|(_, it)| (!it.ended.is_cancelled()).then(|| it.ended.clone()))
    }

    /// Waits until the attempts have been released. Cancel safe.
    pub(super) async fn join(&self, even_if_held: bool) {
        // Whether one is held shows only once it has settled.
        let next = || {
            let list = self.0.lock();
            let mut attempts = list.attempts.iter().map(|(_, attempt)| attempt);
            let next =
                attempts.find(|it| !it.ended.is_cancelled() && (even_if_held || !it.is_held()))?;
            Some(if next.settled.is_cancelled() { &next.ended } else { &next.settled }.clone())
        };
        while let Some(progress) = next() {
            progress.cancelled().await;
        }
    }
}
