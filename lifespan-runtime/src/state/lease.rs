//! The tracked right to reach one field. Handles are clones of a lease.

use std::panic::Location;
use std::sync::Arc;

use super::{Access, Owner};
use crate::base::tracker::{Label, Ticket};
use crate::plan::ScopeId;
use crate::report::{FieldId, Reporter};
use crate::step::{Generation, StoreGuard, Stored};

/// Aligned so that the counts of two threads' leases never share a cache line.
#[repr(align(128))]
pub(crate) struct Lease<V> {
    // First, so that the value is let go before the stop hears of it.
    pub(crate) value: Stored<V>,
    pub(crate) origin: Origin,
}

/// The part of a lease that does not depend on the field's type.
pub(crate) struct Origin {
    /// The struct that has the field.
    pub(crate) scope: ScopeId,
    pub(crate) field: FieldId,
    pub(crate) owner: Arc<Owner>,
    /// The one in which the lease was made.
    pub(super) generation: u64,
    /// Where `Handle::hold` was called, if this is a hold.
    held_at: Option<&'static Location<'static>>,
    access: Arc<Access>,
    _guard: StoreGuard,
    _ticket: Ticket,
}

impl<V: Send + Sync + 'static> Lease<V> {
    /// `None` once the field has been released.
    pub(crate) fn new(origin: Origin, generation: &Generation) -> Option<Arc<Self>> {
        let cell =
            origin.access.fields.store.get_all(&[origin.field], &generation.cells).pop()??;
        Some(Arc::new(Self { value: Stored::new(cell), origin }))
    }
}

impl Origin {
    pub(crate) fn new(
        access: &Arc<Access>,
        scope: ScopeId,
        field: FieldId,
        generation: &Generation,
        owner: &Arc<Owner>,
    ) -> Self {
        let generation = generation.number;
        Self {
            scope,
            field,
            owner: owner.clone(),
            generation,
            held_at: None,
            access: access.clone(),
            _guard: StoreGuard::new(&access.fields.store),
            _ticket: access.leases.ticket(Label { generation, ..Label::of(field) }),
        }
    }

    pub(super) fn held_at(&self, site: &'static Location<'static>) -> Self {
        self.another(Some(site), self.generation)
    }

    pub(super) fn in_generation(&self, generation: &Generation) -> Self {
        self.another(self.held_at, generation.number)
    }

    fn another(&self, held_at: Option<&'static Location<'static>>, generation: u64) -> Self {
        let tracker = if held_at.is_some() { &self.access.holds } else { &self.access.leases };
        let _ticket = tracker.ticket(Label { field: Some(self.field), site: held_at, generation });
        let (owner, access, _guard) =
            (self.owner.clone(), self.access.clone(), self._guard.clone());
        Self { owner, generation, held_at, access, _guard, _ticket, ..*self }
    }

    pub(crate) fn label(&self, site: &'static Location<'static>) -> Label {
        Label { field: Some(self.field), site: Some(site), generation: self.generation }
    }

    pub(crate) fn access(&self) -> &Arc<Access> {
        &self.access
    }

    pub(crate) fn reporter(&self) -> &Arc<Reporter> {
        &self.access.fields.reporter
    }
}
