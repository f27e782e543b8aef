//! What a [`Link`](super::Link) points to.
//!
//! A link is `Copy` and keeps nothing alive, so it points to memory that is never freed: a slot,
//! which one run after another reuses under a new number. Each thread takes handles from leases
//! in a shard of its own, so no counter is shared between cores.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::shortcuts::{self, Place};
use super::{Access, Lease, Origin};
use crate::base::sync::{AtomicU64, Mutex, Padded, Sharded};
use crate::plan::ScopeId;

type AnyLease = Arc<dyn Any + Send + Sync>;

static FREE: Mutex<Vec<Slot>> = Mutex::new(Vec::new());

/// No run has this number.
const CLOSED: u64 = 0;

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    memory: &'static Memory,
    run: u64,
}

/// Aligned because every request reads it, so nothing that is written often may be its neighbour.
#[repr(align(128))]
struct Memory {
    number: usize,
    /// The run whose links work.
    open: AtomicU64,
    shards: Sharded<Padded<Mutex<Option<Shard>>>>,
}

struct Shard {
    run: u64,
    /// By scope and field, made on first use.
    leases: Vec<Vec<Option<AnyLease>>>,
    access: Arc<Access>,
}

impl Slot {
    /// `None` unless the run is between its start and its releases.
    #[inline]
    pub(crate) fn lease<V: Send + Sync + 'static>(
        self,
        scope: ScopeId,
        field: usize,
    ) -> Option<Arc<Lease<V>>> {
        // A lease outlives the close while it has a handle, but must give no more of them.
        if self.memory.open.load(Acquire) != self.run {
            return None;
        }
        match shortcuts::follow(self.place(scope, field)) {
            None => self.ask_shard(scope, field),
            lease => lease,
        }
    }

    #[cold]
    fn ask_shard<V: Send + Sync + 'static>(
        self,
        scope: ScopeId,
        field: usize,
    ) -> Option<Arc<Lease<V>>> {
        let make = |origin| Lease::<V>::new(origin).map(|lease| lease as AnyLease);
        let lease = self.with_shard(|shard| shard.lease(scope, field, make))??.downcast().ok()?;
        shortcuts::remember(self.place(scope, field), Box::new(Arc::downgrade(&lease)));
        Some(lease)
    }

    #[inline]
    fn place(self, scope: ScopeId, field: usize) -> Place {
        Place { slot: self.memory.number, run: self.run, scope, field }
    }

    pub(crate) fn access(self) -> Option<Arc<Access>> {
        self.with_shard(|shard| shard.access.clone())
    }

    fn with_shard<R>(self, with: impl FnOnce(&mut Shard) -> R) -> Option<R> {
        let mut shard = self.memory.shards.mine().0.lock();
        shard.as_mut().filter(|shard| shard.run == self.run).map(with)
    }
}

impl Shard {
    fn lease(
        &mut self,
        scope: ScopeId,
        field: usize,
        make: fn(Origin) -> Option<AnyLease>,
    ) -> Option<AnyLease> {
        if self.leases.is_empty() {
            let scopes = self.access.fields.plan.scopes.iter();
            self.leases = scopes.map(|scope| vec![None; scope.values.len()]).collect();
        }
        let lease = &mut self.leases[scope][field];
        if lease.is_none() {
            let field = self.access.fields.plan.scopes[scope].values[field];
            *lease = make(Origin::new(&self.access, scope, field, &self.access.requests));
        }
        lease.clone()
    }
}

/// One run's use of a slot.
pub(crate) struct Reservation(pub(crate) Slot);

impl Reservation {
    pub(crate) fn new() -> Self {
        static SLOTS: AtomicUsize = AtomicUsize::new(0);
        let fresh = || {
            let number = SLOTS.fetch_add(1, Relaxed);
            let memory =
                Memory { number, open: AtomicU64::new(CLOSED), shards: Sharded::default() };
            Slot { memory: Box::leak(Box::new(memory)), run: CLOSED + 1 }
        };
        Self(FREE.lock().pop().unwrap_or_else(fresh))
    }

    pub(crate) fn open(&self, access: &Arc<Access>) {
        let run = self.0.run;
        for shard in self.0.memory.shards.iter() {
            *shard.0.lock() = Some(Shard { run, leases: Vec::new(), access: access.clone() });
        }
        self.0.memory.open.store(run, Release);
    }

    /// Links stop working, and each lease ends with the last handle to it.
    pub(crate) fn close(&self) {
        self.0.memory.open.store(CLOSED, Release);
        for shard in self.0.memory.shards.iter() {
            let _dropped_outside_the_lock = shard.0.lock().take();
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.close();
        FREE.lock().push(Slot { run: self.0.run + 1, ..self.0 });
    }
}
