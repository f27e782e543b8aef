//! Holds options that cannot be cloned, since `Provider::acquire` only borrows its provider.

use std::sync::{Mutex, PoisonError};

use lifespan::BoxError;

/// One use is enough: lifespan evaluates `with` again for each attempt.
pub(crate) struct OneUse<T>(Mutex<Option<T>>);

impl<T> OneUse<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    pub(crate) fn map(self, change: impl FnOnce(T) -> T) -> Self {
        Self(Mutex::new(self.take().ok().map(change)))
    }

    pub(crate) fn take(&self) -> Result<T, BoxError> {
        let value = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        value.ok_or_else(|| "this provider has been used; make one for each acquire".into())
    }
}
