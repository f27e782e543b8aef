//! What handles can reach of their run.

use std::sync::{Arc, OnceLock};

use tokio::runtime;
use tokio_util::sync::CancellationToken;

use super::{Queue, Slot};
use crate::base::tracker::Tracker;
use crate::report::FieldId;
use crate::step::Fields;

pub(crate) struct Access {
    pub(crate) fields: Arc<Fields>,
    pub(crate) runtime: runtime::Handle,
    pub(crate) slot: Slot,
    /// The owner of every handle that does not come from a task.
    pub(crate) requests: Arc<Owner>,
    /// Per-request acquires and releases.
    pub(crate) per_request: Tracker,
    /// By field, made on first use.
    queues: Box<[OnceLock<Box<Queue>>]>,
    pub(crate) holds: Tracker,
    /// Every lease that is not a hold.
    pub(crate) leases: Tracker,
}

/// The requests, or one task: the part of the stop that a handle's work belongs to.
#[derive(Default)]
pub(crate) struct Owner {
    pub(crate) spawned: Arc<Tracker>,
    pub(crate) stop: CancellationToken,
    /// For a task that restarts: the part of `spawned` that ends if this run of it fails.
    pub(crate) of_this_run: Option<Tracker>,
}

impl Access {
    pub(crate) fn new(fields: Arc<Fields>, slot: Slot) -> Arc<Self> {
        let (requests, per_request, holds, leases) = Default::default();
        let runtime = runtime::Handle::current();
        let queues = fields.plan.iter().map(|_| OnceLock::new()).collect();
        Arc::new(Self { fields, runtime, slot, requests, per_request, queues, holds, leases })
    }

    pub(crate) fn queue(&self, field: FieldId) -> &Queue {
        self.queues[field].get_or_init(Box::default)
    }
}
