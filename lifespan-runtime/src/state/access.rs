//! What handles can reach of their run.

use std::sync::{Arc, OnceLock, Weak};

use tokio::runtime;
use tokio_util::sync::CancellationToken;

use super::newest::MoveOn;
use super::{Queue, Reloads, Slot};
use crate::base::sync::Mutex;
use crate::base::tracker::Tracker;
use crate::report::FieldId;
use crate::step::{Fields, Overlay};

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
    pub(crate) reloads: Arc<Reloads>,
    /// That of the `Running`, if there is one.
    pub(super) newest: Mutex<Option<Weak<dyn MoveOn>>>,
}

/// The requests, or one task: the part of the stop that a handle's work belongs to.
#[derive(Default)]
pub(crate) struct Owner {
    pub(crate) spawned: Arc<Tracker>,
    pub(crate) stop: CancellationToken,
    /// For a task that may be run again: the part of `spawned` that ends with this run of it.
    pub(crate) of_this_run: Option<Tracker>,
}

impl Access {
    pub(crate) fn new(fields: Arc<Fields>, slot: Slot, reloads: Arc<Reloads>) -> Arc<Self> {
        let (requests, per_request, holds, leases, newest) = Default::default();
        let runtime = runtime::Handle::current();
        let queues = fields.plan.iter().map(|_| OnceLock::new()).collect();
        Arc::new(Self {
            fields,
            runtime,
            slot,
            requests,
            per_request,
            queues,
            holds,
            leases,
            reloads,
            newest,
        })
    }

    /// Makes `cells` current for links and steps alike, and gives the old cells in their place.
    pub(crate) fn publish(&self, cells: &mut Overlay, lost: Option<FieldId>) {
        self.slot.outdate();
        self.fields.store.publish(cells, lost);
        self.slot.refresh();
        let newest = self.newest.lock().as_ref().and_then(Weak::upgrade);
        newest.into_iter().for_each(|newest| newest.move_on());
        self.fields.store.announce();
    }

    pub(crate) fn queue(&self, field: FieldId) -> &Queue {
        self.queues[field].get_or_init(Box::default)
    }
}
