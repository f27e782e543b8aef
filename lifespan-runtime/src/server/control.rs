//! The engine's end of a `ServerContext`.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::base::tracker::Tracker;

/// How the engine steers a group of servers. The tokens fire in this order.
#[derive(Clone, Default)]
pub(crate) struct ServerControl {
    /// Ask clients to move away.
    pub(crate) draining: CancellationToken,
    /// Close the listeners and the idle connections.
    pub(crate) closing: CancellationToken,
    /// The connections are being aborted.
    pub(crate) out_of_time: CancellationToken,
    /// The teardown is over, or the runtime has gone.
    pub(crate) ended: CancellationToken,
    /// Every task that can run a handler. The stop waits for these, and at last aborts them.
    pub(crate) connections: Arc<Tracker>,
}

impl ServerControl {
    pub(crate) fn close(&self) {
        self.draining.cancel();
        self.closing.cancel();
    }

    pub(crate) fn cut(&self) {
        self.out_of_time.cancel();
        self.connections.cancel();
    }
}
