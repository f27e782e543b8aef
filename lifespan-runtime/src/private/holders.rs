//! How the user's struct holds a field that does not simply deref to its value.

use std::fmt;
use std::marker::PhantomData;

use crate::state::{Deps, Stored};

impl<T: Send + Sync + 'static> Stored<T> {
    pub fn from_deps(deps: &Deps, index: usize) -> Self {
        deps.stored(index)
    }
}

/// An `Option` field. It has no `Deref`, which could only panic while the value is absent.
pub struct StoredOption<T>(Stored<T>);

impl<T: Send + Sync + 'static> StoredOption<T> {
    pub fn from_deps(deps: &Deps, index: usize) -> Self {
        Self(deps.stored(index))
    }

    #[inline]
    pub fn get(this: &Self) -> Option<&T> {
        Stored::optional(&this.0)
    }
}

impl<T: fmt::Debug> fmt::Debug for StoredOption<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Stored::optional(&self.0).fmt(f)
    }
}

/// A field whose value the struct does not hold: a hook, or a per-request, taken or `_` field.
pub struct NoAccessor<T>(PhantomData<fn() -> T>);

impl<T> NoAccessor<T> {
    pub fn from_deps(_: &Deps, _: usize) -> Self {
        Self(PhantomData)
    }
}

impl<T> fmt::Debug for NoAccessor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}
