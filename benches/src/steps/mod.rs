//! Starting and stopping: what `concurrent` saves.

mod graph;
mod tasks;

use anyhow::Result;
use tokio::runtime::Runtime;

use self::graph::Graph;
use crate::table::{Target, Unit, row};

pub fn run() -> Result<()> {
    let runtime = Runtime::new()?;
    runtime.block_on(time("12 resources in 3 levels", Graph::<12>::in_levels(3)))?;
    runtime.block_on(time("a random graph of 12", Graph::<12>::random()))?;
    runtime.block_on(time("a random graph of 50", Graph::<50>::random()))?;
    runtime.block_on(tasks::run())
}

async fn time<const SIZE: usize>(name: &str, graph: Graph<SIZE>) -> Result<()> {
    let work = format!("start and stop, {name}");
    let ours = graph.concurrently().await?;
    row(&work, ours, "in sequence", graph.in_sequence().await, Unit::Seconds, Target::Better(2.0));
    let shortest = graph.critical_path();
    row(&work, ours, "the critical path", shortest, Unit::Seconds, Target::Within(1.05));
    Ok(())
}
