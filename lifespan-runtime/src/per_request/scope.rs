//! The per-request values of one request: who may have them, and what their releases are told.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::upload::{ReadAhead, Source};
use super::value::RequestValue;
use super::{Outcome, PerRequest, RequestHead};
use crate::base::sync::Mutex;
use crate::report::{Action, Problem};
use crate::state::{Lease, Link, Pin, Reason, RequestKey, Unavailable};
use crate::step::{Deps, Stored};

/// How long a response that is no success waits for its releases. An ordinary rollback is over by
/// then, so a client that tries again at once does not meet its own locks.
const ERROR_WAIT: Duration = Duration::from_millis(250);

/// The `#[per_request]` values of one request, from
/// [`ServerContext::request_scope`](crate::server::ServerContext::request_scope).
// Travels in the request's extensions.
#[derive(Clone)]
pub struct RequestScope(Arc<Shared>);

struct Shared {
    /// `None` once the response is ready.
    values: Mutex<Option<Vec<RequestValue>>>,
    pin: Pin,
}

/// A framework's response, as far as releases are concerned.
pub trait ScopedResponse {
    /// What the releases are told.
    fn outcome(&self) -> Outcome;
    /// The same kind of response, saying "internal error", with the headers that still apply.
    fn into_failure(self) -> Self;
}

impl RequestScope {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Shared { values: Mutex::new(Some(Vec::new())), pin: Pin::default() }))
    }

    pub(crate) fn pin(&self) -> &Pin {
        &self.0.pin
    }

    /// Awaits the handler, and then the releases of whatever it used. If one of them fails, a
    /// successful response becomes a failure. If this is dropped, they are told `Cancelled`.
    pub fn around<R: ScopedResponse>(
        self,
        handler: impl Future<Output = R>,
    ) -> impl Future<Output = R> {
        // Made out here, so that the scope closes even if the future is never polled.
        let mut open = CancelOnDrop(Some(self));
        async move {
            let mut handled = AssertUnwindSafe(handler).catch_unwind().await;
            let mut values = open.close();
            if !values.is_empty() {
                if set_aside_held(&mut values) {
                    handled = handled.map(R::into_failure);
                }
                let outcome = handled.as_ref().map_or(Outcome::Panicked, R::outcome);
                // Boxed, so that a request that uses no field does not carry room for a timer.
                if !Box::pin(may_answer(values, outcome)).await {
                    handled = handled.map(R::into_failure);
                }
            }
            handled.unwrap_or_else(|panic| resume_unwind(panic))
        }
    }

    /// What an extractor does. `head` is called only if `acquire` mentions `request`.
    pub(crate) fn lend<'a, K: RequestKey, S: Source, H: FnOnce() -> RequestHead>(
        scope: Option<Self>,
        link: Link<K::State>,
        upload: Option<ReadAhead<S>>,
        head: H,
    ) -> impl Future<Output = Result<PerRequest<'a, K>, Unavailable>> + use<'a, K, S, H> {
        let lease = link.slot.lease::<()>(link.scope, K::INDEX);
        async move {
            let lease = lease.map_err(Unavailable)?;
            let scope = scope.ok_or(Unavailable(Reason::NoLayer))?;
            Stored::optional(&lease.value).ok_or(Unavailable(Reason::Absent))?;
            let turn = match upload {
                Some(upload) => upload.wait(lease.origin.access().queue(lease.origin.field)).await,
                None => None,
            };
            let value = scope.value(lease, turn, head).map_err(Unavailable)?;
            value.acquired().await;
            // Under the scope's lock, so that `close` sees every holder that there will ever be.
            let lent =
                scope.0.values.lock().as_ref().map_or(Err(Reason::Answered), |_| value.try_lend());
            if matches!(lent, Err(Reason::InUse)) {
                value.log(
                    Action::Acquire,
                    Problem::error("was extracted while it was already held"),
                );
            }
            Ok(PerRequest { lent: lent.map_err(Unavailable)?, scope: PhantomData })
        }
    }

    /// What the field mentions, in the request's generation.
    fn mentions(&self, lease: &Lease<()>) -> Result<Deps, Reason> {
        let (access, field) = (lease.origin.access(), lease.origin.field);
        if !access.fields.mentions_replaceable(field) {
            return Ok(access.fields.mentions(field, &[]));
        }
        let generation = &self.pin().view(access.slot)?.generation;
        if access.fields.plan[field]
            .mentions
            .iter()
            .any(|mention| generation.lost.contains(mention))
        {
            return Err(Reason::Lost);
        }
        Ok(access.fields.mentions(field, &generation.cells))
    }

    fn value(
        &self,
        lease: Arc<Lease<()>>,
        turn: Option<OwnedSemaphorePermit>,
        head: impl FnOnce() -> RequestHead,
    ) -> Result<RequestValue, Reason> {
        let mut values = self.0.values.lock();
        let values = values.as_mut().ok_or(Reason::Answered)?;
        if let Some(value) = values.iter().find(|value| value.is_for(&lease)) {
            return Ok(value.clone());
        }
        let mentions = self.mentions(&lease)?;
        let value = RequestValue::begin(lease, mentions, turn, head);
        values.push(value.clone());
        Ok(value)
    }
}

struct CancelOnDrop(Option<RequestScope>);

impl CancelOnDrop {
    #[inline]
    fn close(&mut self) -> Vec<RequestValue> {
        let Some(scope) = self.0.take() else { return Vec::new() };
        scope.pin().open();
        scope.0.values.lock().take().unwrap_or_default()
    }
}

impl Drop for CancelOnDrop {
    #[inline]
    fn drop(&mut self) {
        let mut values = self.close();
        if !values.is_empty() {
            set_aside_held(&mut values);
            release_acquired(values, Outcome::Cancelled);
        }
    }
}

/// Gives whether any value was still held. Each of those is released once it is dropped, which may
/// be never, so the rest do not wait for it.
fn set_aside_held(values: &mut Vec<RequestValue>) -> bool {
    let used = values.len();
    for held in values.extract_if(.., |value| value.is_held()) {
        held.log(Action::Release, Problem::error("was still held when its request was over"));
        release_all(vec![held], Outcome::Cancelled);
    }
    values.len() < used
}

/// Releases `values`. Gives `false` if the response is a success, and a release failed.
async fn may_answer(values: Vec<RequestValue>, outcome: Outcome) -> bool {
    let Some(released) = release_acquired(values, outcome) else { return true };
    if outcome.is_success() {
        return released.await.unwrap_or(false);
    }
    let _ = timeout(ERROR_WAIT, released).await;
    true
}

/// Gives the task that releases the values that exist, if any do. One that is still being acquired
/// was never used, so it is released by itself, and holds up neither those nor the response.
fn release_acquired(mut values: Vec<RequestValue>, outcome: Outcome) -> Option<JoinHandle<bool>> {
    for late in values.extract_if(.., |value| value.is_acquiring()) {
        late.abandon();
        release_all(vec![late], if outcome.is_success() { Outcome::Cancelled } else { outcome });
    }
    (!values.is_empty()).then(|| release_all(values, outcome))
}

/// In reverse declaration order. The task gives whether every release succeeded.
fn release_all(mut values: Vec<RequestValue>, mut outcome: Outcome) -> JoinHandle<bool> {
    values.sort_by_key(|value| value.field);
    values[0].clone().spawn(async move {
        let mut released = true;
        while let Some(value) = values.pop() {
            if !value.finish(outcome).await {
                released = false;
                // The client is about to get an error, so the rest must not commit.
                outcome = if outcome.is_success() { Outcome::Status(500) } else { outcome };
            }
        }
        released
    })
}
