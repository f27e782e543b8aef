//! The times that were taken during a run, and how they become timelines.

use std::time::Duration;

use tokio::time::Instant;

use super::path::slowest_chain;
use super::{Bar, Story, Timeline};
use crate::Status;
use crate::plan::{Node, NodeId, Plan, Role};
use crate::run::Run;

/// What is not a resource, a hook or a task gets a bar only if it took this long.
const NOTICEABLE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lap {
    /// With its retries.
    Start,
    /// From telling a task to stop until the next one's turn.
    StopTask,
    Release,
}

pub(super) struct Sheet {
    /// The plan as it would be under `concurrent`.
    concurrent: Plan,
    /// When the start began and then, once that has been reported, the stop.
    pub(super) began: Instant,
    /// In the order in which they began.
    pub(super) entries: Vec<Entry>,
    /// The turning points of the stop, once they have come.
    pub(super) stopping: Option<Instant>,
    pub(super) requests_ended: Option<Instant>,
    releasing: Option<Instant>,
    /// By node, whether the start put it up, so that the stop has something to do.
    was_up: Vec<bool>,
}

pub(super) struct Entry {
    pub(super) lap: Lap,
    pub(super) node: NodeId,
    pub(super) from: Instant,
    pub(super) to: Option<Instant>,
}

impl Sheet {
    pub(super) fn new(concurrent: Plan) -> Self {
        Self {
            concurrent,
            began: Instant::now(),
            entries: Vec::new(),
            stopping: None,
            requests_ended: None,
            releasing: None,
            was_up: Vec::new(),
        }
    }

    pub(super) fn releases_begin(&mut self, run: &Run) {
        let was_ready = self.stopping.is_some();
        let is_up = |id| match run.board.status(id) {
            Status::Up | Status::Degraded => true,
            status => status == Status::Failing && was_ready,
        };
        self.was_up = run.plan.iter().map(|(id, _)| is_up(id)).collect();
        self.releasing = Some(Instant::now());
    }

    pub(super) fn start(&self, run: &Run, story: Story) -> Timeline {
        let now = Instant::now();
        let steps = self.laps(Lap::Start).map(|entry| {
            let (node, status) = (&run.plan[entry.node], run.board.status(entry.node));
            let note = match status {
                _ if entry.to.is_none() => "unfinished",
                Status::Failing => "failed",
                Status::Degraded => "degraded",
                _ => "",
            };
            let has_work = is_step(node) && node.step.start.is_some() && status != Status::Off;
            (entry.node, has_work, self.bar(&node.path, entry.from, entry.to.unwrap_or(now), note))
        });
        let (mut bars, saving) = self.weigh(&run.plan, steps.collect());
        if story == Story::Started {
            let last_step = self.laps(Lap::Start).filter_map(|entry| entry.to).max();
            bars.extend(self.wait("(bind)", last_step.unwrap_or(now), now));
        }
        Timeline { state: run.plan.name(), story, took: now - self.began, bars, saving }
    }

    pub(super) fn stop(&self, run: &Run) -> Timeline {
        let failed = run.journal.fields_that_failed_to_stop();
        let note = |node: &Node| if failed.contains(&node.path) { "failed" } else { "" };
        let now = Instant::now();
        let releasing = self.releasing.unwrap_or(now);
        let mut bars = Vec::new();

        if let Some((stopping, requests_ended)) = self.stopping.zip(self.requests_ended) {
            bars.extend(self.wait("(drain)", self.began, stopping));
            bars.extend(self.wait("(requests)", stopping, requests_ended));
            let end = |entry: &Entry| entry.to.unwrap_or(releasing);
            let last_task = self.laps(Lap::StopTask).map(end).max().unwrap_or(requests_ended);
            // Tasks may stop side by side. From the back, each critical one ends before the next.
            let mut tasks: Vec<_> = self.laps(Lap::StopTask).enumerate().collect();
            tasks.sort_by_key(|(_, entry)| std::cmp::Reverse(end(entry)));
            let (mut next, mut drawn) = (last_task, Vec::new());
            for (position, entry) in tasks {
                let node = &run.plan[entry.node];
                let bar = self.bar(&node.path, entry.from, end(entry), note(node));
                let critical = end(entry) <= next && !bar.took.is_zero();
                next = if critical { entry.from } else { next };
                drawn.push((position, Bar { critical, ..bar }));
            }
            drawn.sort_by_key(|(position, _)| *position);
            bars.extend(drawn.into_iter().map(|(_, bar)| bar));
            bars.extend(self.wait("(handles)", last_task, releasing));
        } else {
            bars.extend(self.wait("(start)", self.began, releasing));
        }

        let steps = self.laps(Lap::Release).map(|entry| {
            let node = &run.plan[entry.node];
            // The stop does not wait for a field that is still in use.
            let (to, note) = entry.to.map_or((entry.from, "kept"), |to| (to, note(node)));
            let has_work = node.step.release.is_some() || matches!(node.role, Role::Resource);
            let has_work = is_step(node) && has_work && self.was_up[entry.node];
            (entry.node, has_work, self.bar(&node.path, entry.from, to, note))
        });
        let (releases, saving) = self.weigh(&run.plan, steps.collect());
        bars.extend(releases);
        let story = Story::Stopped;
        Timeline { state: run.plan.name(), story, took: now - self.began, bars, saving }
    }

    /// Marks the critical path among nodes' bars, and drops those of nodes that had no work. Also
    /// gives what `concurrent` would save.
    fn weigh(&self, plan: &Plan, steps: Vec<(NodeId, bool, Bar)>) -> (Vec<Bar>, Duration) {
        let mut took = vec![Duration::ZERO; plan.nodes.len()];
        steps.iter().for_each(|(id, _, bar)| took[*id] = bar.took);
        let critical = slowest_chain(&self.concurrent, &took);
        let saving = slowest_chain(plan, &took).took.saturating_sub(critical.took);
        let shown = steps.into_iter().filter_map(|(id, has_work, bar)| {
            let critical = critical.members[id] && !bar.took.is_zero();
            (has_work || bar.took >= NOTICEABLE).then_some(Bar { critical, ..bar })
        });
        (shown.collect(), saving)
    }

    fn laps(&self, lap: Lap) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.lap == lap)
    }

    fn bar(&self, name: &str, from: Instant, to: Instant, note: &'static str) -> Bar {
        let (name, took) = (name.to_owned(), to - from);
        Bar { name, from: from - self.began, took, critical: false, note }
    }

    /// Nothing else goes on beside a wait, so it is always critical.
    fn wait(&self, name: &str, from: Instant, to: Instant) -> Option<Bar> {
        (to - from >= NOTICEABLE).then(|| Bar { critical: true, ..self.bar(name, from, to, "") })
    }
}

fn is_step(node: &Node) -> bool {
    matches!(node.role, Role::Resource | Role::Hook)
}
