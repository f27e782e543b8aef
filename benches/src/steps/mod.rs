//! Starting and stopping: what `concurrent` saves, and what the engine costs.

mod graph;
mod overhead;

use anyhow::Result;
use tokio::runtime::Runtime;

use self::graph::Graph;
use crate::table::{Target, Unit, row};

pub fn run() -> Result<()> {
    let runtime = Runtime::new()?;
    let graphs = [
        ("12 resources in 3 levels", Graph::in_levels(3, 4)),
        ("a random graph of 12", Graph::random(12)),
        ("a random graph of 50", Graph::random(50)),
    ];
    for (name, graph) in graphs {
        let work = format!("start and stop, {name}");
        let ours = runtime.block_on(graph.concurrently())?;
        let by_hand = runtime.block_on(graph.in_sequence());
        row(&work, ours, "in sequence", by_hand, Unit::Seconds, Target::Better(2.0));
        let shortest = graph.critical_path();
        row(&work, ours, "the critical path", shortest, Unit::Seconds, Target::Within(1.05));
    }
    overhead::run(&runtime)
}
