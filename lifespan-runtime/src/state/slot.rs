//! What a [`Link`](super::Link) points to.
//!
//! A link is `Copy` and keeps nothing alive, so it points to memory that is never freed: a slot,
//! which one run after another reuses under a new generation. Each thread takes handles from leases
//! in a shard of its own, so no counter is shared between cores.

use std::any::Any;
use std::sync::Arc;

use super::{Lease, Origin};
use crate::plan::ScopeId;
use crate::run::Run;
use crate::sync::{Mutex, Padded, Sharded};

type AnyLease = Arc<dyn Any + Send + Sync>;

static FREE: Mutex<Vec<Slot>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    shards: &'static Sharded<Padded<Mutex<Option<Shard>>>>,
    generation: u64,
}

struct Shard {
    generation: u64,
    /// By scope and field, made on first use.
    leases: Vec<Vec<Option<AnyLease>>>,
    run: Arc<Run>,
}

impl Slot {
    /// `None` unless the run is between its start and its releases.
    #[inline]
    pub(crate) fn lease<V: Send + Sync + 'static>(
        self,
        scope: ScopeId,
        field: usize,
    ) -> Option<Arc<Lease<V>>> {
        let make = |origin| Lease::<V>::new(origin).map(|lease| lease as AnyLease);
        self.lease_any(scope, field, make)?.downcast().ok()
    }

    #[inline]
    fn lease_any(
        self,
        scope: ScopeId,
        field: usize,
        make: fn(Origin) -> Option<AnyLease>,
    ) -> Option<AnyLease> {
        let mut shard = self.shards.mine().0.lock();
        let shard = shard.as_mut().filter(|shard| shard.generation == self.generation)?;
        match shard.leases.get(scope).and_then(|leases| leases.get(field)) {
            Some(Some(lease)) => Some(lease.clone()),
            _ => shard.first_lease(scope, field, make),
        }
    }

    pub(crate) fn run(self) -> Option<Arc<Run>> {
        let shard = self.shards.mine().0.lock();
        let shard = shard.as_ref().filter(|shard| shard.generation == self.generation)?;
        Some(shard.run.clone())
    }
}

impl Shard {
    #[cold]
    fn first_lease(
        &mut self,
        scope: ScopeId,
        field: usize,
        make: fn(Origin) -> Option<AnyLease>,
    ) -> Option<AnyLease> {
        if self.leases.is_empty() {
            let scopes = self.run.plan.scopes.iter();
            self.leases = scopes.map(|scope| vec![None; scope.values.len()]).collect();
        }
        let lease = make(Origin::new(&self.run, scope, field, &self.run.requests));
        self.leases[scope][field].clone_from(&lease);
        lease
    }
}

/// One run's use of a slot.
pub(crate) struct Reservation(pub(crate) Slot);

impl Reservation {
    pub(crate) fn new() -> Self {
        let fresh = || Slot { shards: Box::leak(Box::default()), generation: 0 };
        Self(FREE.lock().pop().unwrap_or_else(fresh))
    }

    pub(crate) fn open(&self, run: &Arc<Run>) {
        let generation = self.0.generation;
        for shard in self.0.shards.iter() {
            *shard.0.lock() = Some(Shard { generation, leases: Vec::new(), run: run.clone() });
        }
    }

    /// Links stop working, and each lease ends with the last handle to it.
    pub(crate) fn close(&self) {
        for shard in self.0.shards.iter() {
            let _dropped_outside_the_lock = shard.0.lock().take();
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.close();
        FREE.lock().push(Slot { generation: self.0.generation + 1, ..self.0 });
    }
}
