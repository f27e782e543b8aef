//! A hold on the whole state that moves on with each generation, for a `Running`.

use std::sync::Arc;

use super::{Handle, Lifespan};
use crate::base::sync::Mutex;

pub(crate) struct Newest<A: Lifespan>(Mutex<Handle<'static, A>>);

/// A [`Newest`] of any struct.
pub(super) trait MoveOn: Send + Sync {
    fn move_on(&self);
}

impl<A: Lifespan> Newest<A> {
    pub(crate) fn new(state: Handle<'static, A>) -> Arc<Self> {
        let access = state.origin().access().clone();
        let newest = Arc::new(Self(Mutex::new(state)));
        *access.newest.lock() = Some(Arc::downgrade(&newest) as _);
        // A generation may have come since `state` was taken.
        newest.move_on();
        newest
    }

    pub(crate) fn get(&self) -> Handle<'_, A> {
        // Links give a new generation a moment before this is told of it.
        Handle::latest(&self.0.lock())
    }
}

impl<A: Lifespan> MoveOn for Newest<A> {
    fn move_on(&self) {
        let mut state = self.0.lock();
        *state = Handle::latest(&state);
    }
}
