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

/// A [`TypedCell`] with its type erased. Whoever can reach the value holds an `Arc` of its cell, and
/// the value leaves only through `&mut`, so nothing can be released while it is reachable.
///
/// Each value has a cell of its own. A cell is empty while its field is switched off or degraded.
#[allow(unnameable_types, reason = "only generated code reaches it")]
pub trait Cell: Any + Send + Sync {
    fn fill(&self, value: Value);
    fn take(&mut self) -> Option<Value>;
    fn is_empty(&self) -> bool;
    /// Whether there is a value whose drop runs code.
    fn needs_drop(&self) -> bool;
    /// Links this empty cell to the cell of a value that has arrived since. A handle that was taken
    /// while the field was absent then finds it, through [`Stored::or_arrived`].
    fn lead_to(&self, next: Arc<dyn Cell>);
}

pub(super) struct TypedCell<T> {
    pub(super) value: OnceLock<T>,
    next: OnceLock<Arc<Self>>,
}

impl<T: Send + Sync + 'static> Cell for TypedCell<T> {
    fn fill(&self, value: Value) {
        assert!(self.value.set(unbox(value)).is_ok(), "a cell is filled once");
    }

    fn take(&mut self) -> Option<Value> {
        self.value.take().map(|value| Box::new(value) as Value)
    }

    fn is_empty(&self) -> bool {
        self.value.get().is_none()
    }

    fn needs_drop(&self) -> bool {
        std::mem::needs_drop::<T>() && !self.is_empty()
    }

    fn lead_to(&self, next: Arc<dyn Cell>) {
        self.next.get_or_init(|| Stored::new(next).0);
    }
}

pub fn empty_cell<T: Send + Sync + 'static>() -> Arc<dyn Cell> {
    Arc::new(TypedCell::<T> { value: OnceLock::new(), next: OnceLock::new() })
}

/// A cell with its type, as a lease and the user's struct hold it.
pub(crate) struct Stored<T>(Arc<TypedCell<T>>);

impl<T: Send + Sync + 'static> Stored<T> {
    pub(crate) fn new(cell: Arc<dyn Cell>) -> Self {
        let cell: Arc<dyn Any + Send + Sync> = cell;
        Self(cell.downcast().expect("a key has its field's type"))
    }
}

impl<T> Stored<T> {
    #[inline]
    pub(crate) fn optional(this: &Self) -> Option<&T> {
        this.0.value.get()
    }

    /// The value or, if the field was absent, the first that has arrived since.
    #[inline]
    pub(crate) fn or_arrived(this: &Self) -> Option<&T> {
        Self::optional(this).or_else(|| this.0.next.get()?.value.get())
    }
}

impl<T> Clone for Stored<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.value.get().expect("a handle is made only for a field that is present")
    }
}
