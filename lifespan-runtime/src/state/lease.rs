//! The tracked right to reach one field. Handles are clones of a lease.

use std::panic::Location;
use std::sync::Arc;

use super::Stored;
use super::store::StoreGuard;
use crate::plan::{NodeId, ScopeId};
use crate::run::{Owner, Run};
use crate::tracker::{Label, Ticket};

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
    pub(crate) node: NodeId,
    pub(crate) owner: Arc<Owner>,
    guard: StoreGuard,
    _ticket: Ticket,
}

impl<V: Send + Sync + 'static> Lease<V> {
    /// `None` once the field has been released.
    pub(crate) fn new(origin: Origin) -> Option<Arc<Self>> {
        let value = Stored::new(origin.run().store.get(origin.node)?);
        Some(Arc::new(Self { value, origin }))
    }
}

impl Origin {
    pub(crate) fn new(run: &Arc<Run>, scope: ScopeId, field: usize, owner: &Arc<Owner>) -> Self {
        let node = run.plan.scopes[scope].values[field];
        let ticket = run.leases.ticket(Label::of(node));
        Self { scope, node, owner: owner.clone(), guard: StoreGuard::new(run), _ticket: ticket }
    }

    /// For the struct itself, which comes after its fields.
    pub(crate) fn of_state(run: &Arc<Run>, scope: ScopeId, owner: &Arc<Owner>) -> Self {
        Self::new(run, scope, run.plan.scopes[scope].values.len() - 1, owner)
    }

    pub(crate) fn held_at(&self, site: &'static Location<'static>) -> Self {
        let ticket = self.run().holds.ticket(self.label(site));
        Self { owner: self.owner.clone(), guard: self.guard.clone(), _ticket: ticket, ..*self }
    }

    pub(crate) fn label(&self, site: &'static Location<'static>) -> Label {
        Label { node: Some(self.node), site: Some(site) }
    }

    pub(crate) fn run(&self) -> &Arc<Run> {
        self.guard.run()
    }
}
