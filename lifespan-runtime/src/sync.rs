//! The lock and the sharding that leases and trackers are built on.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, MutexGuard, PoisonError};

/// A mutex without poisoning: no user code runs under one, and teardown must go on regardless.
#[derive(Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps a value off its neighbours' cache lines, which processors fetch in pairs.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub(crate) T);

/// One `T` for each of the threads that are likely to run at once.
pub(crate) struct Sharded<T>(Box<[T]>);

impl<T> Sharded<T> {
    #[inline]
    pub(crate) fn mine(&self) -> &T {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        // The length is a power of two.
        &self.0[THREAD.with(|thread| *thread) & (self.0.len() - 1)]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T: Default> Default for Sharded<T> {
    fn default() -> Self {
        // More shards than cores, because threads other than workers take numbers too.
        static SHARDS: LazyLock<usize> = LazyLock::new(|| {
            let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
            (cores * 4).next_power_of_two().min(64)
        });
        Self((0..*SHARDS).map(|_| T::default()).collect())
    }
}
