//! What the engine, the handles and the servers share during one run.

use std::sync::{Arc, OnceLock};

use tokio::runtime;
use tokio_util::sync::CancellationToken;

use crate::control::{Cause, Control};
use crate::error::Fault;
use crate::health::Board;
use crate::journal::Journal;
use crate::observe::{Observers, Wishes};
use crate::plan::{NodeId, Options, Plan};
use crate::server::Gate;
use crate::settings::Settings;
use crate::state::{Slot, Store};
use crate::tracker::Tracker;
use crate::{Action, Failure};

pub(crate) struct Run {
    pub(crate) plan: Plan,
    pub(crate) settings: Settings,
    pub(crate) runtime: runtime::Handle,
    pub(crate) control: Arc<Control>,
    pub(crate) journal: Journal,
    pub(crate) board: Board,
    pub(crate) observers: Observers,
    pub(crate) store: Store,
    pub(crate) slot: Slot,
    /// By node, set at its turn unless it is overridden or in a scope that is switched off.
    pub(crate) options: Box<[OnceLock<Options>]>,
    /// Why a fault that a test injected cannot happen. The caller panics with it.
    pub(crate) lost_fault: OnceLock<String>,

    /// The servers' connections, and the body of `run` or `scope`.
    pub(crate) gate: Gate,
    /// The owner of every handle that does not come from a task.
    pub(crate) requests: Arc<Owner>,
    /// Per-request acquires and releases.
    pub(crate) per_request: Tracker,
    pub(crate) holds: Tracker,
    /// Every lease that is not a hold.
    pub(crate) leases: Tracker,
    /// The teardown is over, or the runtime has gone.
    pub(crate) ended: CancellationToken,
}

/// The requests, or one task: the part of the stop that a handle's work belongs to.
#[derive(Default)]
pub(crate) struct Owner {
    pub(crate) spawned: Arc<Tracker>,
    pub(crate) stop: CancellationToken,
    /// For a task that restarts: the part of `spawned` that ends if this run of it fails.
    pub(crate) of_this_run: Option<Tracker>,
}

impl Run {
    pub(crate) fn new(plan: Plan, settings: Settings, wishes: Wishes, slot: Slot) -> Arc<Self> {
        let (gate, control) = (Gate::default(), Arc::<Control>::default());
        Arc::new(Self {
            settings,
            runtime: runtime::Handle::current(),
            control: control.clone(),
            journal: Journal::default(),
            board: Board::new(&plan, control),
            observers: Observers::new(wishes, &settings),
            store: Store::new(&plan),
            slot,
            options: plan.iter().map(|_| OnceLock::new()).collect(),
            lost_fault: OnceLock::new(),
            requests: Arc::new(Owner { stop: gate.closing.clone(), ..Owner::default() }),
            gate,
            per_request: Tracker::default(),
            holds: Tracker::default(),
            leases: Tracker::default(),
            ended: CancellationToken::new(),
            plan,
        })
    }

    pub(crate) fn failure(&self, node: Option<NodeId>, action: Action, fault: Fault) -> Failure {
        let field = node.map(|node| self.plan[node].path.clone());
        Failure { field, phase: self.board.phase(), action, fault }
    }

    /// Fails the run, and begins the stop if it has not begun.
    pub(crate) fn fail(&self, node: Option<NodeId>, action: Action, fault: Fault) {
        self.journal.record(self.failure(node, action, fault));
        self.control.stop(Cause::Failure);
    }
}
