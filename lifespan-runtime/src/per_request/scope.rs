//! The per-request values of one request, from first use to release.
//!
//! Acquires and releases run as tracked tasks on the lifespan's runtime, so a request that is
//! cancelled interrupts neither.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Outcome, PerRequest, RequestHead};
use crate::call::{self, call, drop_caught};
use crate::error::Fault;
use crate::journal::log_failure;
use crate::plan::{Args, NodeId, Options, Value};
use crate::run::Run;
use crate::settings::{RAISE_RELEASE_TIMEOUT, RAISE_STEP_TIMEOUT, RAISE_TIMEOUT};
use crate::state::{Lease, Reason, RequestKey, Stored};
use crate::sync::Mutex;
use crate::tracker::Label;
use crate::{Action, Link, Unavailable};

/// Travels in the request's extensions. `None` inside once the response is ready.
#[derive(Clone)]
pub(crate) struct RequestScope(Arc<Mutex<Option<Vec<Entry>>>>);

#[derive(Clone)]
struct Entry {
    run: Arc<Run>,
    node: NodeId,
    acquired: CancellationToken,
    /// Locked by the acquire, and then by whoever holds the value.
    lent: Arc<tokio::sync::Mutex<Lent>>,
}

pub(super) struct Lent {
    pub(super) value: Option<Value>,
    /// Keeps up what the field mentions. After `value`, which is dropped first.
    lease: Option<Arc<Lease<()>>>,
}

/// A framework's response, as far as releases are concerned.
pub(crate) trait Responding {
    fn outcome(&self) -> Outcome;
    /// The same kind of response, saying "internal error".
    fn into_failure(self) -> Self;
}

impl RequestScope {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    /// Awaits the handler, and then the releases of whatever it used.
    pub(crate) async fn around<R: Responding>(self, handler: impl Future<Output = R>) -> R {
        let open = CancelOnDrop(self);
        let handled = AssertUnwindSafe(handler).catch_unwind().await;
        let Some(entries) = open.0.close() else {
            return handled.unwrap_or_else(|panic| resume_unwind(panic));
        };

        let held = entries.iter().find(|entry| entry.is_held());
        if let Some(entry) = held {
            entry.log(Action::Release, Fault::error("was still held when the response was ready"));
            release_all(entries, Outcome::Cancelled);
            return handled.map_or_else(|panic| resume_unwind(panic), R::into_failure);
        }
        let outcome = handled.as_ref().map_or(Outcome::Panicked, R::outcome);
        let released = release_all(entries, outcome).await.unwrap_or(false);
        let response = handled.unwrap_or_else(|panic| resume_unwind(panic));
        if released || !outcome.is_success() { response } else { response.into_failure() }
    }

    /// `None` if nothing was used.
    fn close(&self) -> Option<Vec<Entry>> {
        self.0.lock().take().filter(|entries| !entries.is_empty())
    }

    /// What an extractor does. `head` is called only if `acquire` mentions `request`.
    pub(crate) fn lend<'a, K: RequestKey, H: FnOnce() -> RequestHead>(
        scope: Option<&Self>,
        link: Link<K::State>,
        head: H,
    ) -> impl Future<Output = Result<PerRequest<'a, K>, Unavailable>> + use<'a, K, H> {
        let lease = link.slot.lease::<()>(link.scope, K::INDEX).ok_or(Reason::Stopped);
        let entry = lease.and_then(|lease| scope.ok_or(Reason::NoLayer)?.entry(lease, head));
        async move {
            let entry = entry.map_err(Unavailable)?;
            entry.acquired.cancelled().await;
            let Ok(lent) = entry.lent.clone().try_lock_owned() else {
                entry.log(Action::Acquire, Fault::error("was extracted while it was already held"));
                return Err(Unavailable(Reason::InUse));
            };
            match lent.value {
                Some(_) => Ok(PerRequest { lent, scope: PhantomData }),
                None => Err(Unavailable(Reason::AcquireFailed)),
            }
        }
    }

    fn entry(
        &self,
        lease: Arc<Lease<()>>,
        head: impl FnOnce() -> RequestHead,
    ) -> Result<Entry, Reason> {
        Stored::optional(&lease.value).ok_or(Reason::Absent)?;
        let (run, node) = (lease.origin.run().clone(), lease.origin.node);
        let mut entries = self.0.lock();
        let entries = entries.as_mut().ok_or(Reason::Answered)?;
        if let Some(entry) = entries.iter().find(|e| e.node == node && Arc::ptr_eq(&e.run, &run)) {
            return Ok(entry.clone());
        }

        let request = run.plan[node].step.mentions_request.then(|| Box::new(head()));
        let lent = Arc::new(tokio::sync::Mutex::new(Lent { value: None, lease: Some(lease) }));
        let entry = Entry { run, node, acquired: CancellationToken::new(), lent };
        entries.push(entry.clone());
        let acquire = entry.clone().acquire(Args { request, ..Args::default() });
        entry.run.per_request.spawn(&entry.run.runtime, Label::of(node), acquire);
        Ok(entry)
    }
}

struct CancelOnDrop(RequestScope);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(entries) = self.0.close() {
            release_all(entries, Outcome::Cancelled);
        }
    }
}

/// In reverse declaration order. The task gives whether every release succeeded.
fn release_all(mut entries: Vec<Entry>, mut outcome: Outcome) -> JoinHandle<bool> {
    entries.sort_by_key(|entry| entry.node);
    let (run, node) = (entries[0].run.clone(), entries[0].node);
    run.per_request.spawn(&run.runtime, Label::of(node), async move {
        let mut released = true;
        while let Some(entry) = entries.pop() {
            if let Err(fault) = entry.release(outcome).await {
                entry.log(Action::Release, fault);
                released = false;
                // The client is about to get an error, so the rest must not commit.
                outcome = if outcome.is_success() { Outcome::Status(500) } else { outcome };
            }
        }
        released
    })
}

impl Entry {
    fn acquire(self, args: Args<'static>) -> impl Future<Output = ()> {
        // Made out here, so that waiters wake even if the task never runs.
        let acquired = self.acquired.clone().drop_guard();
        async move {
            let _acquired = acquired;
            let mut lent = self.lent.lock().await;
            let Some(code) = self.run.plan[self.node].step.start else { return };
            let (limit, raise) = self.limit(|options| options.timeout, RAISE_TIMEOUT);
            match timeout(limit, call(code, self.run.mentions(self.node), args)).await {
                Ok(Ok(value)) => lent.value = value,
                Ok(Err(fault)) => self.log(Action::Acquire, fault),
                Err(_) => self.log(Action::Acquire, Fault::timeout(limit, raise)),
            }
        }
    }

    fn is_held(&self) -> bool {
        self.acquired.is_cancelled() && self.lent.try_lock().is_err()
    }

    async fn release(&self, outcome: Outcome) -> Result<(), Fault> {
        self.acquired.cancelled().await;
        let mut lent = self.lent.lock().await;
        let (_lease, own) = (lent.lease.take(), lent.value.take());
        let Some(release) = self.run.plan[self.node].step.release.filter(|_| own.is_some()) else {
            return drop_caught(own);
        };
        let (limit, raise) = self.limit(|options| options.release_timeout, RAISE_RELEASE_TIMEOUT);
        let args = Args { own, outcome: Some(outcome), ..Args::default() };
        let never = std::future::pending::<()>();
        let release = call::release(release, self.run.mentions(self.node), args, never);
        let (result, rest) =
            timeout(limit, release).await.map_err(|_| Fault::timeout(limit, raise))?;
        result.and(drop_caught(rest))
    }

    fn limit(
        &self,
        key: fn(&Options) -> Option<Duration>,
        raise: &'static str,
    ) -> (Duration, &'static str) {
        match self.run.options[self.node].get().and_then(key) {
            Some(limit) => (limit, raise),
            None => (self.run.settings.step_timeout(), RAISE_STEP_TIMEOUT),
        }
    }

    /// One request's trouble does not fail the run.
    fn log(&self, action: Action, fault: Fault) {
        log_failure(&self.run.failure(Some(self.node), action, fault));
    }
}
