//! Whose turn it is. A node starts when all that it follows are up, and is released when all that
//! follow it are down. This is the only scheduler.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::budget::{Limit, SHORTEST_RELEASE, left_until};
use crate::plan::{Node, NodeId, Plan};
use crate::settings::RAISE_STOP_TIMEOUT;

pub(super) struct Turns {
    nodes: Vec<Turn>,
    /// The nodes that follow nothing.
    first: Vec<NodeId>,
    not_up: Countdown,
    starting: Countdown,
    not_down: Countdown,
    teardowns_waiting: AtomicUsize,
    ready: AtomicBool,
    releases_by: OnceLock<Instant>,
}

struct Turn {
    start: Countdown,
    release: Countdown,
    followers: Vec<NodeId>,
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
            teardowns_waiting: plan.nodes.iter().filter(|node| node.has_teardown()).count().into(),
            ready: AtomicBool::new(false),
            releases_by: OnceLock::new(),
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

    pub(super) async fn release_all(&self, by: Instant) {
        self.releases_by.get_or_init(|| by);
        let last = self.nodes.iter().filter(|turn| turn.followers.is_empty());
        last.for_each(|turn| turn.release.count());
        self.not_down.zero().await;
    }

    pub(super) async fn to_release(&self, id: NodeId, node: &Node) {
        self.nodes[id].release.zero().await;
        self.teardowns_waiting.fetch_sub(node.has_teardown().into(), SeqCst);
    }

    /// Half of the time that is left while others wait, and otherwise all of it.
    pub(super) fn release_share(&self) -> Limit {
        let left = self.releases_by.get().copied().map_or(Duration::ZERO, left_until);
        let share = if self.teardowns_waiting.load(SeqCst) > 0 { left / 2 } else { left };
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
