//! The slowest chain through a plan. It is the same for a stop, which walks the edges backwards.

use std::time::Duration;

use crate::plan::{Kind, Plan, Table};
use crate::report::FieldId;

pub(super) struct Chain {
    pub(super) took: Duration,
    /// By field, whether it is on the chain.
    pub(super) members: Vec<bool>,
}

/// `took` is by field.
pub(super) fn slowest_chain(plan: &Plan, took: &[Duration]) -> Chain {
    // By field, the slowest chain that ends in it, and the field before it there.
    let mut chains: Vec<(Duration, Option<FieldId>)> = Vec::with_capacity(took.len());
    for (id, field) in plan.iter() {
        let before = field.follows.iter().copied().max_by_key(|earlier| chains[*earlier].0);
        chains.push((before.map_or(Duration::ZERO, |before| chains[before].0) + took[id], before));
    }
    // The root struct's field is the last, and follows all its fields.
    let last = chains.len() - 1;
    let mut members = vec![false; chains.len()];
    std::iter::successors(Some(last), |id| chains[*id].1).for_each(|id| members[id] = true);
    Chain { took: chains[last].0, members }
}

/// The same fields, with the edges that they would have if every struct were `concurrent`.
pub(crate) fn concurrent_plan<C>(mut table: Table<C>) -> Plan {
    fn make_concurrent<C>(table: &mut Table<C>) {
        table.concurrent = true;
        for field in &mut table.fields {
            if let Kind::Mount(child) = &mut field.kind {
                make_concurrent(child);
            }
        }
    }
    make_concurrent(&mut table);
    Plan::new(table).0
}
