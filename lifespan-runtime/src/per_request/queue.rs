//! What the requests that ask for one field share.

use std::sync::{Arc, Weak};

use tokio::sync::Semaphore;

use crate::plan::NodeId;
use crate::run::Run;
use crate::sync::Mutex;

/// More than most pools have connections. A pool serves in order, so an acquire that has this many
/// ahead of it is still waiting for a connection.
const PROTECTED: usize = 128;

pub(super) struct Queue {
    run: Weak<Run>,
    node: NodeId,
    /// Held by the oldest acquires in progress, which are never dropped.
    pub(super) protected: Semaphore,
    /// Held by the one request that has the field while its body may still be a slow upload.
    pub(super) unfinished_body: Arc<Semaphore>,
}

impl Queue {
    pub(super) fn of(run: &Arc<Run>, node: NodeId) -> Arc<Self> {
        static QUEUES: Mutex<Vec<Arc<Queue>>> = Mutex::new(Vec::new());

        let mut queues = QUEUES.lock();
        let is_it =
            |queue: &&Arc<Self>| queue.node == node && queue.run.as_ptr() == Arc::as_ptr(run);
        if let Some(queue) = queues.iter().find(is_it) {
            return queue.clone();
        }
        queues.retain(|queue| queue.run.strong_count() > 0);
        let queue = Arc::new(Self {
            run: Arc::downgrade(run),
            node,
            protected: Semaphore::new(PROTECTED),
            unfinished_body: Arc::new(Semaphore::new(1)),
        });
        queues.push(queue.clone());
        queue
    }
}
