//! Whose turn it is. A node starts when all that it follows are up, and is released when all that
//! follow it are down. This is the only scheduler.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tokio::sync::Notify;
use tokio::time::Instant;

use super::budget::{Limit, SHORTEST_RELEASE, Teardown, for_drops, left_until};
use crate::plan::{Node, NodeId, Plan};
use crate::run::Run;
use crate::settings::RAISE_STOP_TIMEOUT;

pub(super) struct Turns {
    nodes: Vec<Turn>,
    /// The nodes that follow nothing.
    first: Vec<NodeId>,
    not_up: Countdown,
    starting: Countdown,
    not_down: Countdown,
    ready: AtomicBool,
    /// The deadline, and by node the most that is to be done after its release.
    releases: OnceLock<(Instant, Vec<Teardown>)>,
}

struct Turn {
    start: Countdown,
    release: Countdown,
    followers: Vec<NodeId>,
    owes_release: AtomicBool,
}

impl Turns {
    pub(super) fn new(plan: &Plan) -> Self {
        let mut followers = vec![Vec::new(); plan.nodes.len()];
        for (id, node) in plan.iter() {
            node.follows.iter().for_each(|earlier| followers[*earlier].push(id));
        }
        // A node with no edge on one side waits there for the phase to begin.
        let turn = |(node, followers): (&Node, Vec<NodeId>)| Turn {
            start: Countdown::new(node.follows.len().max(1)),
            release: Countdown::new(followers.len().max(1)),
            followers,
            owes_release: AtomicBool::new(false),
        };
        Self {
            nodes: plan.nodes.iter().zip(followers).map(turn).collect(),
            first: plan
                .iter()
                .filter(|(_, node)| node.follows.is_empty())
                .map(|(id, _)| id)
                .collect(),
            not_up: Countdown::new(plan.nodes.len()),
            starting: Countdown::new(0),
            not_down: Countdown::new(plan.nodes.len()),
            ready: AtomicBool::new(false),
            releases: OnceLock::new(),
        }
    }

    /// Never resolves if a step fails.
    pub(super) async fn start_all(&self) {
        self.first.iter().for_each(|id| self.nodes[*id].start.count());
        self.not_up.zero().await;
    }

    pub(super) async fn to_start(&self, id: NodeId) {
        self.nodes[id].start.zero().await;
    }

    pub(super) fn begin_start(&self) {
        self.starting.left.fetch_add(1, SeqCst);
    }

    /// Passes the turn on if the node is `up`.
    pub(super) fn end_start(&self, id: NodeId, up: bool) {
        self.starting.count();
        if up {
            self.nodes[id].followers.iter().for_each(|next| self.nodes[*next].start.count());
            self.not_up.count();
        }
    }

    /// No step is in progress.
    pub(super) async fn settled(&self) {
        self.starting.zero().await;
    }

    pub(super) fn mark_ready(&self) {
        self.ready.store(true, SeqCst);
    }

    pub(super) fn was_ready(&self) -> bool {
        self.ready.load(SeqCst)
    }

    /// Notes whether the node has a `release`, helpers or clean-ups to run at its turn.
    pub(super) fn owe(&self, id: NodeId, owes_release: bool) {
        self.nodes[id].owes_release.store(owes_release, SeqCst);
    }

    pub(super) fn teardown(&self, run: &Run, id: NodeId) -> Teardown {
        let node = &run.plan[id];
        let is_skipped = node.is_lone_shutdown_hook() && !self.was_ready();
        if self.nodes[id].owes_release.load(SeqCst) && !is_skipped {
            Teardown::Release
        } else if node.has_teardown() && run.store.get(id).is_some_and(|cell| cell.needs_drop()) {
            Teardown::Drop
        } else {
            Teardown::Nothing
        }
    }

    pub(super) async fn release_all(&self, run: &Run, by: Instant) {
        let mut afterwards: Vec<Teardown> = Vec::with_capacity(self.nodes.len());
        for (_, node) in run.plan.iter() {
            let earlier =
                node.follows.iter().map(|id| afterwards[*id].max(self.teardown(run, *id)));
            afterwards.push(earlier.max().unwrap_or_default());
        }
        self.releases.get_or_init(|| (by, afterwards));
        let last = self.nodes.iter().filter(|turn| turn.followers.is_empty());
        last.for_each(|turn| turn.release.count());
        self.not_down.zero().await;
    }

    pub(super) async fn to_release(&self, id: NodeId) {
        self.nodes[id].release.zero().await;
    }

    /// Half of the time that is left if a release waits for this one, and otherwise nearly all.
    pub(super) fn release_share(&self, id: NodeId) -> Limit {
        let (by, afterwards) = self.releases.get().expect("a release comes at its turn");
        let left = left_until(*by);
        let share = match afterwards[id] {
            Teardown::Release => left / 2,
            Teardown::Drop => left - for_drops(left),
            Teardown::Nothing => left,
        };
        Limit::new(share.max(SHORTEST_RELEASE), RAISE_STOP_TIMEOUT)
    }

    /// The node is released, was never started, or is kept.
    pub(super) fn down(&self, node: &Node) {
        node.follows.iter().for_each(|earlier| self.nodes[*earlier].release.count());
        self.not_down.count();
    }
}

/// A count with one waiter.
struct Countdown {
    left: AtomicUsize,
    reached: Notify,
}

impl Countdown {
    fn new(left: usize) -> Self {
        Self { left: left.into(), reached: Notify::new() }
    }

    fn count(&self) {
        if self.left.fetch_sub(1, SeqCst) == 1 {
            self.reached.notify_one();
        }
    }

    async fn zero(&self) {
        while self.left.load(SeqCst) > 0 {
            self.reached.notified().await;
        }
    }
}
