//! The per-request values of one request: when they are made, and who may have them.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;

use futures_util::FutureExt;

use super::release::{ScopedResponse, Used};
use super::upload::{ReadAhead, Source, Turn};
use super::value::{Loan, Mentions, RequestValue};
use super::{PerRequest, RequestHead};
use crate::base::sync::Mutex;
use crate::report::{Action, Problem};
use crate::state::{Lease, Link, Pin, Reason, RequestKey, Unavailable};
use crate::step::{Deps, Stored};

/// The `#[per_request]` values of one request, from
/// [`ServerContext::request_scope`](crate::server::ServerContext::request_scope).
// Travels in the request's extensions.
#[derive(Clone)]
pub struct RequestScope(Arc<Shared>);

struct Shared {
    /// `None` once the response is ready.
    used: Mutex<Option<Used>>,
    pin: Pin,
}

impl RequestScope {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Shared { used: Mutex::new(Some(Used::default())), pin: Pin::default() }))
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
        let open = self.open();
        async move {
            let handled = AssertUnwindSafe(handler).catch_unwind().await;
            match open.close() {
                // Boxed, so that a request that uses no field does not carry room for a timer.
                Some(used) => Box::pin(used.answer(handled)).await,
                None => handled.unwrap_or_else(|panic| resume_unwind(panic)),
            }
        }
    }

    pub(crate) fn open(self) -> OpenScope {
        OpenScope(Some(self))
    }

    /// If the response is ready, whoever calls this still holds a value, so the request has failed.
    pub(super) fn after_success(&self, spawn: Box<dyn FnOnce() + Send>) {
        if let Some(used) = &mut *self.0.used.lock() {
            used.after_success.push(spawn);
        }
    }

    /// What an extractor does. `head` is called only if an `acquire` mentions `request`.
    pub(crate) fn lend<'a, K: RequestKey, S: Source, H: FnOnce() -> RequestHead>(
        scope: Option<Self>,
        link: Link<K::State>,
        upload: Option<ReadAhead<S>>,
        head: H,
    ) -> impl Future<Output = Result<PerRequest<'a, K>, Unavailable>> + use<'a, K, S, H> {
        let lease = link.slot.lease::<()>(link.scope, K::INDEX);
        async move {
            let lease = lease.map_err(Unavailable)?;
            let request = scope.ok_or(Unavailable(Reason::NoLayer))?;
            let loan = request.borrow(lease, upload, head).await.map_err(Unavailable)?;
            Ok(PerRequest { loan, request, scope: PhantomData })
        }
    }

    /// Makes the `shared` values that the field is made from, and then its own.
    async fn borrow<S: Source>(
        &self,
        lease: Arc<Lease<()>>,
        mut upload: Option<ReadAhead<S>>,
        head: impl FnOnce() -> RequestHead,
    ) -> Result<Loan, Reason> {
        Stored::optional(&lease.value).ok_or(Reason::Absent)?;
        let earlier = made_from(&lease)?;
        if earlier.is_empty() {
            return self.acquire(lease, &mut upload, head).await;
        }
        // Several acquires may need the head, which can be asked for only once.
        let is_needed = earlier
            .iter()
            .chain([&lease])
            .any(|it| it.origin.access().fields.plan[it.origin.field].keys.mentions_request);
        let head = is_needed.then(|| Box::new(head()));
        let head = || head.as_deref().cloned().expect("it is there if an acquire mentions it");
        for earlier in earlier {
            self.acquire(earlier, &mut upload, head).await?;
        }
        self.acquire(lease, &mut upload, head).await
    }

    async fn acquire<S: Source>(
        &self,
        lease: Arc<Lease<()>>,
        upload: &mut Option<ReadAhead<S>>,
        head: impl FnOnce() -> RequestHead,
    ) -> Result<Loan, Reason> {
        let (access, field) = (lease.origin.access(), lease.origin.field);
        // Such a value takes nothing from a pool, and a sign-in should refuse before the upload.
        let is_only_data = access.fields.steps[field].shared_cell.is_some()
            && access.fields.steps[field].release.is_none();
        let turn = match upload.take_if(|_| !is_only_data) {
            // Boxed, since its timers would be most of every handler's future.
            Some(upload) => Box::pin(upload.wait(access.queue(field))).await,
            None => None,
        };
        let value = self.value(lease, turn, head)?;
        value.acquired().await;
        // Under the scope's lock, so that `close` sees every holder that there will ever be.
        let loan = self.0.used.lock().as_ref().map_or(Err(Reason::Answered), |_| value.try_lend());
        if matches!(loan, Err(Reason::InUse)) {
            value.log(Action::Acquire, Problem::error("was extracted while it was already held"));
        }
        loan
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
        turn: Option<Turn>,
        head: impl FnOnce() -> RequestHead,
    ) -> Result<Arc<RequestValue>, Reason> {
        let mut used = self.0.used.lock();
        let values = &mut used.as_mut().ok_or(Reason::Answered)?.values;
        if let Some(value) = values.iter().find(|value| value.is_for(&lease)) {
            return Ok(value.clone());
        }
        let mut mentions = Mentions { deps: self.mentions(&lease)?, shared: Vec::new() };
        for earlier in &*values {
            if let Some(position) = earlier.position_in(lease.origin.access(), lease.origin.field) {
                earlier.lend_to(&mut mentions, position)?;
            }
        }
        let value = RequestValue::begin(lease, mentions, turn, head);
        values.push(value.clone());
        Ok(value)
    }
}

/// The `shared` fields that a field mentions, directly or through others, in declaration order.
fn made_from(lease: &Lease<()>) -> Result<Vec<Arc<Lease<()>>>, Reason> {
    let (access, scope) = (lease.origin.access(), lease.origin.scope);
    let (plan, steps) = (&access.fields.plan, &access.fields.steps);
    let mut found: Vec<Arc<Lease<()>>> = Vec::new();
    if plan[lease.origin.field].mentions.iter().all(|&id| steps[id].shared_cell.is_none()) {
        return Ok(found);
    }
    // Backwards, since a field mentions only those above it.
    for (position, id) in plan.scopes[scope].values.iter().enumerate().rev() {
        let mut users = found.iter().map(|it| it.origin.field).chain([lease.origin.field]);
        if steps[*id].shared_cell.is_some() && users.any(|user| plan[user].mentions.contains(id)) {
            found.push(access.slot.lease(scope, position)?);
        }
    }
    found.reverse();
    Ok(found)
}

/// The scope of a request that has no response yet. Dropping it cancels the request's values, so
/// drop the handler first.
pub(crate) struct OpenScope(Option<RequestScope>);

impl OpenScope {
    /// Call it once the handler has been dropped. `None` if the request has used no field.
    #[inline]
    pub(crate) fn close(mut self) -> Option<Used> {
        self.take_used()
    }

    #[inline]
    fn take_used(&mut self) -> Option<Used> {
        let scope = self.0.take()?;
        scope.pin().open();
        scope.0.used.lock().take().filter(|used| !used.values.is_empty())
    }
}

impl Drop for OpenScope {
    #[inline]
    fn drop(&mut self) {
        self.take_used().into_iter().for_each(Used::cancel);
    }
}
