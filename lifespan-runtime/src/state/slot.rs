//! What a [`Link`](super::Link) points to.
//!
//! A link is `Copy` and keeps nothing alive, so it points to memory that is never freed: a slot,
//! which one run after another reuses under a new number. Each thread takes handles from a
//! [`View`] in a shard of its own, so no counter is shared between cores.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::shortcuts::{self, Place};
use super::view::View;
use super::{Access, Lease, Reason};
use crate::base::sync::{AtomicU64, Mutex, Padded, Sharded};
use crate::plan::ScopeId;

static FREE: Mutex<Vec<Slot>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    memory: &'static Memory,
    run: u64,
}

/// Aligned because every request reads it, so nothing that is written often may be its neighbour.
#[repr(align(128))]
struct Memory {
    number: usize,
    /// Goes up whenever the views are outdated, replaced or closed, which outdates every shortcut.
    stamp: AtomicU64,
    shards: Sharded<Padded<Mutex<Option<Arc<View>>>>>,
}

impl Slot {
    /// A lease of the newest generation, if the run is between its start and its releases.
    #[inline]
    pub(crate) fn lease<V: Send + Sync + 'static>(
        self,
        scope: ScopeId,
        position: usize,
    ) -> Result<Arc<Lease<V>>, Reason> {
        let stamp = self.memory.stamp.load(Acquire);
        match shortcuts::follow(self.place(stamp, scope, position)) {
            Some(lease) => Ok(lease),
            None => self.ask_view(scope, position),
        }
    }

    #[cold]
    fn ask_view<V: Send + Sync + 'static>(
        self,
        scope: ScopeId,
        position: usize,
    ) -> Result<Arc<Lease<V>>, Reason> {
        // Under the shard's lock, so that no lease is made after the links have closed.
        let shard = self.memory.shards.mine().0.lock();
        let view = self.up_to_date(&shard)?;
        let lease = view.lease(scope, position)?;
        shortcuts::remember(
            self.place(view.stamp, scope, position),
            Box::new(Arc::downgrade(&lease)),
        );
        Ok(lease)
    }

    #[inline]
    fn place(self, stamp: u64, scope: ScopeId, position: usize) -> Place {
        Place { slot: self.memory.number, valid: (self.run, stamp), scope, position }
    }

    pub(super) fn view(self) -> Result<Arc<View>, Reason> {
        self.up_to_date(&self.memory.shards.mine().0.lock())
    }

    /// The shard's view or, during a publication, a new one of whatever the store has by now.
    fn up_to_date(self, shard: &Option<Arc<View>>) -> Result<Arc<View>, Reason> {
        let view = shard.as_ref().filter(|view| view.run == self.run).ok_or(Reason::Stopped)?;
        if view.stamp == self.memory.stamp.load(Acquire) {
            return Ok(view.clone());
        }
        let generation = Arc::new(view.access.fields.store.generation());
        // With the outdated stamp, so that no shortcut to its leases is followed.
        Ok(View::new(&view.access, &generation, self.run, view.stamp))
    }

    pub(crate) fn access(self) -> Option<Arc<Access>> {
        let shard = self.memory.shards.mine().0.lock();
        shard.as_ref().filter(|view| view.run == self.run).map(|view| view.access.clone())
    }

    /// Makes links ask the store until the next [`Self::refresh`]. Call it before a publication:
    /// tasks and `Handle::latest` read the store, and links must not lag behind them.
    pub(crate) fn outdate(self) {
        self.memory.stamp.store(self.memory.stamp.load(Relaxed) + 1, Release);
    }

    /// Makes links give the store's current generation, unless they are closed.
    pub(super) fn refresh(self) {
        self.access().into_iter().for_each(|access| self.show(Some(&access)));
    }

    /// With every shard locked, so that the views and the stamp change together.
    fn show(self, access: Option<&Arc<Access>>) {
        let shown = access.map(|access| (access, Arc::new(access.fields.store.generation())));
        let mut shards: Vec<_> = self.memory.shards.iter().map(|shard| shard.0.lock()).collect();
        let stamp = self.memory.stamp.load(Relaxed) + 1;
        let view = || shown.as_ref().map(|(access, it)| View::new(access, it, self.run, stamp));
        let old: Vec<_> =
            shards.iter_mut().map(|shard| std::mem::replace(&mut **shard, view())).collect();
        self.memory.stamp.store(stamp, Release);
        drop((shards, old));
    }
}

/// One run's use of a slot. When it is dropped, links stop working, and each lease ends with the
/// last handle to it.
pub(crate) struct Reservation(pub(crate) Slot);

impl Reservation {
    pub(crate) fn new() -> Self {
        static SLOTS: AtomicUsize = AtomicUsize::new(0);
        let fresh = || {
            let number = SLOTS.fetch_add(1, Relaxed);
            let memory = Memory { number, stamp: AtomicU64::new(0), shards: Sharded::default() };
            Slot { memory: Box::leak(Box::new(memory)), run: 0 }
        };
        Self(FREE.lock().pop().unwrap_or_else(fresh))
    }

    pub(crate) fn open(&self, access: &Arc<Access>) {
        self.0.show(Some(access));
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.show(None);
        FREE.lock().push(Slot { run: self.0.run + 1, ..self.0 });
    }
}
