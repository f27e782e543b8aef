//! The lock and the sharding that leases and trackers are built on, and [`cooperative`] polling.
//!
//! In this crate's unit tests the lock is shuttle's, and works only inside one of its models.

use std::sync::PoisonError;

pub(crate) use self::primitives::{AtomicU64, MutexGuard, thread_local};
use self::primitives::{shard_count, thread_number};

/// A mutex without poisoning: the teardown must go on whatever has panicked.
#[derive(Default)]
pub(crate) struct Mutex<T>(primitives::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(primitives::Mutex::new(value))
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
        // The length is a power of two.
        &self.0[thread_number() & (self.0.len() - 1)]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T: Default> Sharded<T> {
    pub(crate) fn single() -> Self {
        Self(Box::new([T::default()]))
    }
}

impl<T: Default> Default for Sharded<T> {
    fn default() -> Self {
        Self((0..shard_count()).map(|_| T::default()).collect())
    }
}

/// Wraps a member of a large `FuturesUnordered`, to keep the set's work linear.
///
/// tokio lets a task do only so much in one poll; after that its timers and channels all answer
/// `Pending`. The set would then poll every other member in vain, and again on the next turn. This
/// wakes itself instead, which makes the set yield at once.
pub(crate) async fn cooperative<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    std::future::poll_fn(|cx| {
        if tokio::task::coop::has_budget_remaining() {
            return future.as_mut().poll(cx);
        }
        cx.waker().wake_by_ref();
        std::task::Poll::Pending
    })
    .await
}

#[cfg(not(test))]
mod primitives {
    use std::num::NonZero;
    use std::sync::LazyLock;
    pub(crate) use std::sync::atomic::AtomicU64;
    use std::sync::atomic::{AtomicUsize, Ordering};
    pub(crate) use std::sync::{Mutex, MutexGuard};
    pub(crate) use std::thread_local;

    #[inline]
    pub(super) fn thread_number() -> usize {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        THREAD.with(|thread| *thread)
    }

    /// More than there are cores, because threads other than workers take numbers too.
    pub(super) fn shard_count() -> usize {
        static SHARDS: LazyLock<usize> = LazyLock::new(|| {
            let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
            (cores * 4).next_power_of_two().min(64)
        });
        *SHARDS
    }
}

#[cfg(test)]
mod primitives {
    use std::sync::atomic::Ordering;
    use std::time::Duration;

    pub(crate) use shuttle::sync::{Mutex, MutexGuard};
    pub(crate) use shuttle::thread_local;

    pub(super) fn thread_number() -> usize {
        shuttle::thread::current().id().into()
    }

    pub(super) fn shard_count() -> usize {
        2
    }

    /// Lets other threads run after each access too, since shuttle does not see the `Arc`s and
    /// `Weak`s that are used next.
    pub(crate) struct AtomicU64(std::sync::atomic::AtomicU64);

    impl AtomicU64 {
        pub(crate) fn new(value: u64) -> Self {
            Self(value.into())
        }

        pub(crate) fn load(&self, order: Ordering) -> u64 {
            between_switches(|| self.0.load(order))
        }

        pub(crate) fn store(&self, value: u64, order: Ordering) {
            between_switches(|| self.0.store(value, order));
        }
    }

    fn between_switches<T>(access: impl FnOnce() -> T) -> T {
        shuttle::thread::sleep(Duration::ZERO);
        let output = access();
        shuttle::thread::sleep(Duration::ZERO);
        output
    }
}
