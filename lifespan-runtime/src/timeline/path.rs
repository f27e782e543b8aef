//! The slowest chain through a plan. A stop walks the same edges backwards, so it has the same.

use std::time::Duration;

use crate::plan::{Kind, NodeId, Plan, Table};

pub(super) struct Chain {
    pub(super) took: Duration,
    /// By node, whether it is on the chain.
    pub(super) members: Vec<bool>,
}

/// `took` is by node.
pub(super) fn slowest_chain(plan: &Plan, took: &[Duration]) -> Chain {
    // By node, the slowest chain that ends in it, and the node before it there.
    let mut chains: Vec<(Duration, Option<NodeId>)> = Vec::with_capacity(took.len());
    for (id, node) in plan.iter() {
        let before = node.follows.iter().copied().max_by_key(|earlier| chains[*earlier].0);
        chains.push((before.map_or(Duration::ZERO, |before| chains[before].0) + took[id], before));
    }
    // The root struct's node is the last, and follows all its fields.
    let last = chains.len() - 1;
    let mut members = vec![false; chains.len()];
    std::iter::successors(Some(last), |id| chains[*id].1).for_each(|id| members[id] = true);
    Chain { took: chains[last].0, members }
}

/// The same nodes, with the edges that they would have if every struct were `concurrent`.
pub(super) fn concurrent_plan(mut table: Table) -> Plan {
    fn make_concurrent(table: &mut Table) {
        table.concurrent = true;
        for step in &mut table.steps {
            if let Kind::Mount(child) = &mut step.kind {
                make_concurrent(child);
            }
        }
    }
    make_concurrent(&mut table);
    Plan::new(table)
}
