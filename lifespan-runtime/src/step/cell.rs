//! Where one field's value lives.
#![allow(missing_docs, reason = "only generated code names these")]

use std::any::Any;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

/// A field's value, or anything else that passes between generated code and the engine.
pub type Value = Box<dyn Any + Send>;

pub(crate) fn unbox<T: 'static>(value: Value) -> T {
    *value.downcast().expect("generated code agrees with itself on each field's type")
}

/// A `OnceLock<T>` with `T` erased. Whoever can reach the value holds an `Arc` of its cell, and the
/// value leaves only through `&mut`, so nothing can be released while it is reachable.
///
/// A cell is empty while its field is switched off or degraded.
#[allow(unnameable_types, reason = "only generated code reaches it")]
pub trait Cell: Any + Send + Sync {
    fn fill(&self, value: Value);
    fn take(&mut self) -> Option<Value>;
    /// Whether there is a value whose drop runs code.
    fn needs_drop(&self) -> bool;
}

impl<T: Send + Sync + 'static> Cell for OnceLock<T> {
    fn fill(&self, value: Value) {
        assert!(self.set(unbox(value)).is_ok(), "a cell is filled once");
    }

    fn take(&mut self) -> Option<Value> {
        OnceLock::take(self).map(|value| Box::new(value) as Value)
    }

    fn needs_drop(&self) -> bool {
        std::mem::needs_drop::<T>() && self.get().is_some()
    }
}

pub fn empty_cell<T: Send + Sync + 'static>() -> Arc<dyn Cell> {
    Arc::new(OnceLock::<T>::new())
}

/// A cell with its type, as a lease and the user's struct hold it.
pub(crate) struct Stored<T>(Arc<OnceLock<T>>);

impl<T: Send + Sync + 'static> Stored<T> {
    pub(crate) fn new(cell: Arc<dyn Cell>) -> Self {
        let cell: Arc<dyn Any + Send + Sync> = cell;
        Self(cell.downcast().expect("a key has its field's type"))
    }
}

impl<T> Stored<T> {
    #[inline]
    pub(crate) fn optional(this: &Self) -> Option<&T> {
        this.0.get()
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.get().expect("a handle is made only for a field that is present")
    }
}
