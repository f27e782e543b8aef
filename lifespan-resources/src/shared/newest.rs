//! Lets something that outlives a reload, such as a subscriber, reach a field's newest value.

use std::sync::{Arc, PoisonError, RwLock};

/// The values that are open now. During a reload there are two. If the reload fails, the new one
/// is released, and so the old one is the newest again.
pub(crate) struct Newest<T>(Arc<RwLock<Vec<Arc<T>>>>);

/// Dropping it takes the value out, and waits for the calls of [`Newest::with`] in progress.
pub(crate) struct Entry<T> {
    list: Newest<T>,
    pub(crate) value: Arc<T>,
}

impl<T> Newest<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn add(&self, value: Arc<T>) -> Entry<T> {
        self.0.write().unwrap_or_else(PoisonError::into_inner).push(value.clone());
        Entry { list: self.clone(), value }
    }

    pub(crate) fn with<R>(&self, using: impl FnOnce(Option<&Arc<T>>) -> R) -> R {
        using(self.0.read().unwrap_or_else(PoisonError::into_inner).last())
    }
}

impl<T> Clone for Newest<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        let mut values = self.list.0.write().unwrap_or_else(PoisonError::into_inner);
        values.retain(|value| !Arc::ptr_eq(value, &self.value));
    }
}
