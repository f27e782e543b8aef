//! One generation as one thread sees it, and the pin by which a request stays with it.

use std::any::Any;
use std::sync::Arc;

use super::{Access, Lease, Origin, Reason, Slot};
use crate::base::sync::Mutex;
use crate::base::tracker::{Label, Ticket};
use crate::plan::ScopeId;
use crate::step::Generation;

type AnyLease = Arc<dyn Any + Send + Sync>;

pub(crate) struct View {
    pub(super) run: u64,
    /// What the slot's stamp is for as long as this view is the current one.
    pub(super) stamp: u64,
    /// By scope and position, made on first use.
    leases: Mutex<Vec<Vec<Option<AnyLease>>>>,
    pub(crate) generation: Arc<Generation>,
    pub(super) access: Arc<Access>,
    /// Makes the stop wait for a view that holds values, even before it has made a lease.
    _ticket: Option<Ticket>,
}

impl View {
    pub(super) fn new(
        access: &Arc<Access>,
        generation: &Arc<Generation>,
        run: u64,
        stamp: u64,
    ) -> Arc<Self> {
        let (access, generation) = (access.clone(), generation.clone());
        let _ticket =
            (!generation.cells.is_empty()).then(|| access.leases.ticket(Label::default()));
        Arc::new(Self { run, stamp, leases: Mutex::default(), generation, access, _ticket })
    }

    pub(super) fn lease<V: Send + Sync + 'static>(
        &self,
        scope: ScopeId,
        position: usize,
    ) -> Result<Arc<Lease<V>>, Reason> {
        let make =
            |origin, generation: &_| Lease::<V>::new(origin, generation).map(|it| it as AnyLease);
        let lease = self.any_lease(scope, position, make)?;
        Ok(lease.downcast().expect("a key has its field's type"))
    }

    fn any_lease(
        &self,
        scope: ScopeId,
        position: usize,
        make: fn(Origin, &Generation) -> Option<AnyLease>,
    ) -> Result<AnyLease, Reason> {
        let (Self { access, generation, .. }, mut leases) = (self, self.leases.lock());
        let scopes = &access.fields.plan.scopes;
        let field = scopes[scope].values[position];
        if generation.lost.contains(&field) {
            return Err(Reason::Lost);
        }
        if leases.is_empty() {
            *leases = scopes.iter().map(|scope| vec![None; scope.values.len()]).collect();
        }
        let lease = &mut leases[scope][position];
        if lease.is_none() {
            *lease =
                make(Origin::new(access, scope, field, generation, &access.requests), generation);
        }
        lease.clone().ok_or(Reason::Stopped)
    }
}

/// Remembers the generation in which a request first asked for a replaceable field.
#[derive(Default)]
pub(crate) struct Pin(Mutex<Pinned>);

#[derive(Default)]
struct Pinned {
    is_open: bool,
    /// Apart from the others, so that the usual request allocates nothing.
    first: Option<Arc<View>>,
    /// A router may have links to several lifespans.
    others: Vec<Arc<View>>,
}

impl Pin {
    /// The pinned view of the run that `slot` leads to, or the newest once the pin is open again.
    pub(crate) fn view(&self, slot: Slot) -> Result<Arc<View>, Reason> {
        let newest = slot.view()?;
        let Pinned { is_open: false, first, others } = &mut *self.0.lock() else {
            return Ok(newest);
        };
        let Some(first) = first else { return Ok(first.insert(newest).clone()) };
        let is_of_this_run = |view: &&Arc<View>| Arc::ptr_eq(&view.access, &newest.access);
        if let Some(pinned) = std::iter::once(&*first).chain(&*others).find(is_of_this_run) {
            return Ok(pinned.clone());
        }
        others.push(newest.clone());
        Ok(newest)
    }

    /// At the response's head.
    #[inline]
    pub(crate) fn open(&self) {
        let open = Pinned { is_open: true, ..Pinned::default() };
        let _dropped_outside_the_lock = std::mem::replace(&mut *self.0.lock(), open);
    }
}
