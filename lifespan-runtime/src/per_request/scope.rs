//! The per-request values of one request: who may have them, and what their releases are told.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::task::JoinHandle;

use super::entry::Entry;
use super::{Outcome, PerRequest, RequestHead};
use crate::error::Fault;
use crate::state::{Lease, Reason, RequestKey, Stored};
use crate::sync::Mutex;
use crate::{Action, Link, Unavailable};

/// Travels in the request's extensions. `None` inside once the response is ready.
#[derive(Clone)]
pub(crate) struct RequestScope(Arc<Mutex<Option<Vec<Entry>>>>);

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
        let mut open = CancelOnDrop(Some(self));
        let mut handled = AssertUnwindSafe(handler).catch_unwind().await;
        let (entries, any_held) = open.close();
        if any_held {
            handled = handled.map(R::into_failure);
        }
        if !entries.is_empty() {
            let outcome = handled.as_ref().map_or(Outcome::Panicked, R::outcome);
            let released = release_all(entries, outcome).await.unwrap_or(false);
            if !released && outcome.is_success() {
                handled = handled.map(R::into_failure);
            }
        }
        handled.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// What an extractor does. `head` is called only if `acquire` mentions `request`.
    pub(crate) fn lend<'a, K: RequestKey, H: FnOnce() -> RequestHead>(
        scope: Option<&Self>,
        link: Link<K::State>,
        head: H,
    ) -> impl Future<Output = Result<PerRequest<'a, K>, Unavailable>> + use<'a, K, H> {
        let lease = link.slot.lease::<()>(link.scope, K::INDEX).ok_or(Reason::Stopped);
        let begun = lease.and_then(|lease| {
            let scope = scope.ok_or(Reason::NoLayer)?;
            Ok((scope.clone(), scope.entry(lease, head)?))
        });
        async move {
            let (scope, entry) = begun.map_err(Unavailable)?;
            entry.acquired().await;
            // Under the scope's lock, so that `close` sees every holder that there will ever be.
            let lent = scope.0.lock().as_ref().map_or(Err(Reason::Answered), |_| entry.try_lend());
            if matches!(lent, Err(Reason::InUse)) {
                entry.log(Action::Acquire, Fault::error("was extracted while it was already held"));
            }
            Ok(PerRequest { lent: lent.map_err(Unavailable)?, scope: PhantomData })
        }
    }

    fn entry(
        &self,
        lease: Arc<Lease<()>>,
        head: impl FnOnce() -> RequestHead,
    ) -> Result<Entry, Reason> {
        Stored::optional(&lease.value).ok_or(Reason::Absent)?;
        let mut entries = self.0.lock();
        let entries = entries.as_mut().ok_or(Reason::Answered)?;
        if let Some(entry) = entries.iter().find(|entry| entry.is_for(&lease)) {
            return Ok(entry.clone());
        }
        let entry = Entry::begin(lease, head);
        entries.push(entry.clone());
        Ok(entry)
    }
}

struct CancelOnDrop(Option<RequestScope>);

impl CancelOnDrop {
    /// Gives the values that are free to release, and whether any other was still held. Each of
    /// those is released once it is dropped, which may be never, so the rest do not wait for it.
    #[inline]
    fn close(&mut self) -> (Vec<Entry>, bool) {
        let entries = self.0.take().and_then(|scope| scope.0.lock().take());
        match entries {
            Some(entries) if !entries.is_empty() => set_aside_held(entries),
            _ => (Vec::new(), false),
        }
    }
}

fn set_aside_held(mut entries: Vec<Entry>) -> (Vec<Entry>, bool) {
    let used = entries.len();
    for held in entries.extract_if(.., |entry| entry.is_held()) {
        held.log(Action::Release, Fault::error("was still held when its request was over"));
        release_all(vec![held], Outcome::Cancelled);
    }
    let any_held = entries.len() < used;
    (entries, any_held)
}

impl Drop for CancelOnDrop {
    #[inline]
    fn drop(&mut self) {
        let (entries, _) = self.close();
        if !entries.is_empty() {
            release_all(entries, Outcome::Cancelled);
        }
    }
}

/// In reverse declaration order. The task gives whether every release succeeded.
fn release_all(mut entries: Vec<Entry>, mut outcome: Outcome) -> JoinHandle<bool> {
    entries.sort_by_key(|entry| entry.node);
    entries[0].clone().spawn(async move {
        let mut released = true;
        while let Some(entry) = entries.pop() {
            if !entry.finish(outcome).await {
                released = false;
                // The client is about to get an error, so the rest must not commit.
                outcome = if outcome.is_success() { Outcome::Status(500) } else { outcome };
            }
        }
        released
    })
}
