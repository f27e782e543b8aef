//! One per-request value, from its acquire to its release.
//!
//! Both run as [`Work`], so they outlive a request that is cancelled.

use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, OwnedMutexGuard, SetOnce};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use super::abandoned::unless_surplus;
use super::shared::{Mention, Reader, SharedValue};
use super::upload::Turn;
use super::work::Work;
use super::{Outcome, RequestHead};
use crate::base::output::log;
use crate::base::time::{RAISE_RELEASE_TIMEOUT, RAISE_STEP_TIMEOUT, RAISE_TIMEOUT};
use crate::base::{Stop, sync};
use crate::report::{Action, Event, FieldId, Problem};
use crate::state::{Access, Lease, Reason, Reject};
use crate::step::{Args, Deps, Value, call, call_release};

pub(super) struct RequestValue {
    access: Arc<Access>,
    pub(super) field: FieldId,
    /// That of the first use, so that what is logged later still belongs to the request.
    span: Span,
    /// The acquire, until the first who waits for it begins it.
    acquiring: sync::Mutex<Option<Work>>,
    acquired: SetOnce<()>,
    /// The request ended before the acquire did.
    abandoned: CancellationToken,
    /// Locked by the acquire, and then by whoever holds the value, unless that is `shared`.
    lent: Arc<Mutex<Lent>>,
    shared: Option<SharedValue>,
    /// Set if the acquire has failed with one.
    rejected: OnceLock<Reject>,
}

/// What an extractor holds.
pub(super) enum Loan {
    Exclusive(OwnedMutexGuard<Lent>),
    Shared(Reader),
}

/// What a value's expressions can borrow.
pub(super) struct Mentions {
    pub(super) deps: Deps,
    /// For the `shared` values in `deps`, which is dropped first.
    pub(super) shared: Vec<Mention>,
}

pub(super) struct Lent {
    pub(super) value: Option<Value>,
    /// What the field mentions, the same for its acquire and its release. After `value`, which is
    /// dropped first.
    mentions: Option<Mentions>,
    lease: Option<Arc<Lease<()>>>,
    /// The place in `Queue::unfinished_body`, if the request took it.
    turn: Option<Turn>,
}

/// Wakes those who wait for the acquire, however it has ended.
struct AcquireEnded(Arc<RequestValue>);

impl Drop for AcquireEnded {
    fn drop(&mut self) {
        let _ = self.0.acquired.set(());
    }
}

impl RequestValue {
    /// The acquire begins in [`Self::acquired`], which must be polled at once. `head` is called only
    /// if the acquire mentions `request`.
    pub(super) fn begin(
        lease: Arc<Lease<()>>,
        mentions: Mentions,
        turn: Option<Turn>,
        head: impl FnOnce() -> RequestHead,
    ) -> Arc<Self> {
        let (access, field) = (lease.origin.access().clone(), lease.origin.field);
        let supplied =
            access.fields.plan[field].keys.mentions_request.then(|| Box::new(head()) as _);
        let mentions = Some(mentions);
        let lent = Arc::new(Mutex::new(Lent { value: None, mentions, lease: Some(lease), turn }));
        let shared = access.fields.steps[field].shared_cell.map(|_| SharedValue::default());
        let (acquiring, acquired, abandoned, rejected) = Default::default();
        let span = Span::current();
        let value = Arc::new(Self {
            access,
            field,
            span,
            acquiring,
            acquired,
            abandoned,
            lent,
            shared,
            rejected,
        });

        // Made out here, so that waiters wake even if the acquire is never polled.
        let ended = AcquireEnded(value.clone());
        let acquire = value.work(Box::pin(async move {
            // All of `ended` moves in, because it has a `Drop`.
            let this = &ended.0;
            this.attempt(Action::Acquire, pin!(this.acquire(supplied))).await
        }));
        *value.acquiring.lock() = Some(acquire.without_value());
        value
    }

    pub(super) fn is_for(&self, lease: &Lease<()>) -> bool {
        self.field == lease.origin.field && Arc::ptr_eq(&self.access, lease.origin.access())
    }

    /// Begins the acquire if nobody has, and waits for its end.
    pub(super) async fn acquired(&self) {
        let unbegun = self.acquiring.lock().take();
        if let Some(acquire) = unbegun {
            acquire.begin().await;
        }
        self.acquired.wait().await;
    }

    /// After [`Self::acquired`].
    pub(super) fn try_lend(&self) -> Result<Loan, Reason> {
        if let Some(shared) = &self.shared {
            return shared.read().map(Loan::Shared).ok_or_else(|| self.why_missing());
        }
        let lent = self.lent.clone().try_lock_owned().map_err(|_| Reason::InUse)?;
        if lent.value.is_some() { Ok(Loan::Exclusive(lent)) } else { Err(self.why_missing()) }
    }

    /// Puts this `shared` value among the `mentions` of a later one. After [`Self::acquired`].
    pub(super) fn lend_to(&self, mentions: &mut Mentions, position: usize) -> Result<(), Reason> {
        let mention = self.shared.as_ref().and_then(SharedValue::mention);
        let (cell, mention) = mention.ok_or_else(|| self.why_missing())?;
        mentions.deps.cells[position] = Some(cell);
        mentions.shared.push(mention);
        Ok(())
    }

    fn why_missing(&self) -> Reason {
        self.rejected.get().cloned().map_or(Reason::AcquireFailed, Reason::Rejected)
    }

    pub(super) fn mentions(&self, other: &Self) -> bool {
        other.position_in(&self.access, self.field).is_some()
    }

    /// Where this value is among the mentions of `field`.
    pub(super) fn position_in(&self, access: &Arc<Access>, field: FieldId) -> Option<usize> {
        let position = access.fields.plan[field].mentions.iter().position(|&it| it == self.field);
        position.filter(|_| Arc::ptr_eq(&self.access, access))
    }

    pub(super) fn is_acquiring(&self) -> bool {
        !self.acquired.initialized()
    }

    pub(super) fn abandon(&self) {
        self.abandoned.cancel();
        let unbegun = self.acquiring.lock().take();
        unbegun.into_iter().for_each(Work::detach);
    }

    pub(super) fn is_held(&self) -> bool {
        let is_locked = || self.lent.try_lock().is_err();
        !self.is_acquiring() && self.shared.as_ref().map_or_else(is_locked, SharedValue::is_held)
    }

    /// Waits for the acquire and for any holder, and returns whether the release succeeded.
    pub(super) async fn finish(&self, outcome: Outcome) -> bool {
        self.acquired().await;
        self.attempt(Action::Release, pin!(self.release(outcome))).await
    }

    /// The stop waits for `future`, and names this field if it overruns.
    pub(super) fn work(&self, future: BoxFuture<'static, bool>) -> Work {
        Work::new(&self.access, self.field, future)
    }

    /// One request's trouble does not fail the run.
    pub(super) fn log(&self, action: Action, problem: Problem) {
        let reporter = &self.access.fields.reporter;
        let failure = &reporter.failure(Some(self.field), action, problem);
        self.span.in_scope(|| reporter.emit(Event::RequestFailed { failure }));
    }

    /// Gives `None` once it has logged a problem. Each is logged at once, so that none hides another.
    fn or_log<T>(&self, action: Action, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.log(action, problem)).ok()
    }

    async fn attempt(
        &self,
        action: Action,
        work: Pin<&mut impl Future<Output = Option<()>>>,
    ) -> bool {
        // An expression catches its own panics, but a drop can panic too.
        let result = AssertUnwindSafe(work).catch_unwind().instrument(self.span.clone()).await;
        self.or_log(action, result.map_err(Problem::panic)).flatten().is_some()
    }

    async fn acquire(&self, supplied: Option<Value>) -> Option<()> {
        let mut lent = self.lent.lock().await;
        let Some(code) = self.access.fields.steps[self.field].start else { return Some(()) };
        let queue = self.access.queue(self.field);
        let deps = &lent.mentions.as_ref()?.deps;
        let args = Args { supplied, stop: Some(Stop::new(&self.abandoned)), ..Args::default() };
        let acquire = pin!(call(code, deps.clone(), args));
        let acquire =
            pin!(unless_surplus(queue, &self.abandoned, &self.access.requests.stop, acquire));
        let Some(result) = self.bound(Action::Acquire, acquire).await? else {
            let field = &self.access.fields.plan[self.field].path;
            log!(debug, %field, "dropped an acquire whose request is over");
            return None;
        };
        let value = result.map_err(|problem| self.fail_to_acquire(problem)).ok()??;
        match self.shared.as_ref().zip(self.access.fields.steps[self.field].shared_cell) {
            Some((shared, cell)) => shared.fill(cell(), value, deps.clone()).await,
            None => lent.value = Some(value),
        }
        Some(())
    }

    /// A `Reject` is the answer that the request was meant to get, and so no error.
    fn fail_to_acquire(&self, problem: Problem) {
        let reporter = &self.access.fields.reporter;
        let failure = reporter.failure(Some(self.field), Action::Acquire, problem.clone());
        let Some(reject) = Reject::find_in(&failure) else {
            return self.log(Action::Acquire, problem);
        };
        let (field, status) = (&self.access.fields.plan[self.field].path, reject.code());
        log!(debug, %field, status, "rejected a request");
        let _ = self.rejected.set(reject);
    }

    async fn release(&self, outcome: Outcome) -> Option<()> {
        let mut lent = self.lent.lock().await;
        let (_turn, _lease) = (lent.turn.take(), lent.lease.take());
        let Mentions { shared: _mentioned, deps } = lent.mentions.take()?;
        let own = match &self.shared {
            Some(shared) => shared.take().await,
            None => lent.value.take(),
        };
        let Some(release) = self.access.fields.steps[self.field].release.filter(|_| own.is_some())
        else {
            return Some(());
        };
        let args = Args { own, supplied: Some(Box::new(outcome)), ..Args::default() };
        let never = std::future::pending::<()>();
        let release = pin!(call_release(release, deps, args, never));
        let (result, _rest) = self.bound(Action::Release, release).await?;
        self.or_log(Action::Release, result)
    }

    /// Limits `work` by the field's timeout for `action`, or else by `step_timeout`. The caller keeps
    /// `work`, so that a timeout is logged before the work is dropped.
    async fn bound<T>(&self, action: Action, work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        let own = self.access.fields.options[self.field].get().and_then(|options| match action {
            Action::Release => options.release_timeout.zip(Some(RAISE_RELEASE_TIMEOUT)),
            _ => options.timeout.zip(Some(RAISE_TIMEOUT)),
        });
        let (limit, raise) = own.unwrap_or((self.access.fields.step_timeout, RAISE_STEP_TIMEOUT));
        self.or_log(action, timeout(limit, work).await.map_err(|_| Problem::timeout(limit, raise)))
    }
}
