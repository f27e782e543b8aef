//! Each thread's weak pointers to the leases that it has used, which spare it the shard's lock.
//!
//! They keep no value alive, so the stop never has to reach into another thread.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, Weak};

use crate::base::sync::thread_local;
use crate::plan::ScopeId;

/// One field of one run.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) slot: usize,
    /// The number of the run and the stamp of its slot. A shortcut that has others is outdated.
    pub(super) valid: (u64, u64),
    pub(super) scope: ScopeId,
    pub(super) position: usize,
}

/// The box holds a `Weak` to the lease.
type Shortcut = Option<((u64, u64), Box<dyn Any>)>;

thread_local! {
    /// By slot, scope and position. Slots are reused, so this stays small.
    static SHORTCUTS: RefCell<Vec<Vec<Vec<Shortcut>>>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(super) fn follow<L: Any>(place: Place) -> Option<Arc<L>> {
    let follow = |shortcuts: &RefCell<Vec<Vec<Vec<Shortcut>>>>| match shortcuts
        .borrow()
        .get(place.slot)?
        .get(place.scope)?
        .get(place.position)?
    {
        Some((valid, lease)) if *valid == place.valid => lease.downcast_ref::<Weak<L>>()?.upgrade(),
        _ => None,
    };
    // A thread that is ending has no shortcuts.
    SHORTCUTS.try_with(follow).ok()?
}

pub(super) fn remember(place: Place, lease: Box<dyn Any>) {
    let _ = SHORTCUTS.try_with(|shortcuts| {
        let mut shortcuts = shortcuts.borrow_mut();
        let fields = grown_to(grown_to(&mut shortcuts, place.slot), place.scope);
        *grown_to(fields, place.position) = Some((place.valid, lease));
    });
}

fn grown_to<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
