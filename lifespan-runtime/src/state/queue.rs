//! What the requests that ask for one per-request field share.

use std::sync::Arc;

use tokio::sync::Semaphore;

/// More than most pools have connections. A pool serves in order, so an acquire that has this many
/// ahead of it is still waiting for a connection.
const PROTECTED: usize = 128;

pub(crate) struct Queue {
    /// Held by the oldest acquires in progress, which are dropped only at the stop.
    pub(crate) protected: Semaphore,
    /// Held by the one request that has the field while its body may still be a slow upload.
    pub(crate) unfinished_body: Arc<Semaphore>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { protected: Semaphore::new(PROTECTED), unfinished_body: Arc::new(Semaphore::new(1)) }
    }
}
