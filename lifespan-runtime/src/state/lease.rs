//! The tracked right to reach one field. Handles are clones of a lease.

use std::panic::Location;
use std::sync::Arc;

use super::{Access, Owner};
use crate::base::tracker::{Label, Ticket};
use crate::plan::ScopeId;
use crate::report::{FieldId, Reporter};
use crate::step::{StoreGuard, Stored};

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
    access: Arc<Access>,
    _guard: StoreGuard,
    _ticket: Ticket,
}

impl<V: Send + Sync + 'static> Lease<V> {
    /// `None` once the field has been released.
    pub(crate) fn new(origin: Origin) -> Option<Arc<Self>> {
        let value = Stored::new(origin.access.fields.store.get(origin.field)?);
        Some(Arc::new(Self { value, origin }))
    }
}

impl Origin {
    pub(crate) fn new(
        access: &Arc<Access>,
        scope: ScopeId,
        field: FieldId,
        owner: &Arc<Owner>,
    ) -> Self {
        Self {
            scope,
            field,
            owner: owner.clone(),
            access: access.clone(),
            _guard: StoreGuard::new(&access.fields.store),
            _ticket: access.leases.ticket(Label::of(field)),
        }
    }

    pub(crate) fn held_at(&self, site: &'static Location<'static>) -> Self {
        let (owner, access, _guard) =
            (self.owner.clone(), self.access.clone(), self._guard.clone());
        Self { owner, access, _guard, _ticket: self.access.holds.ticket(self.label(site)), ..*self }
    }

    pub(crate) fn label(&self, site: &'static Location<'static>) -> Label {
        Label { field: Some(self.field), site: Some(site) }
    }

    pub(crate) fn access(&self) -> &Arc<Access> {
        &self.access
    }

    pub(crate) fn reporter(&self) -> &Arc<Reporter> {
        &self.access.fields.reporter
    }
}
