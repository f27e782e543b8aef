//! Times the steps of a run, if anyone asked for its timelines.

use std::time::Duration;

use tokio::time::Instant;

use super::path::{concurrent_plan, slowest_chain};
use super::{Bar, Story, Timeline};
use crate::control::Cause;
use crate::journal::{shielded, to_stderr};
use crate::plan::{Node, NodeId, Plan, Role, Table};
use crate::run::Run;
use crate::sync::Mutex;
use crate::{Phase, Status};

/// What is not a resource, a hook or a task gets a bar only if it took this long.
const NOTICEABLE: Duration = Duration::from_millis(1);

pub(crate) type OnTimeline = Box<dyn FnMut(Timeline) + Send>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lap {
    /// With its retries.
    Start,
    /// From telling a task to stop until the next one's turn.
    StopTask,
    Release,
}

pub(crate) struct Stopwatch(Option<Box<Recorder>>);

struct Recorder {
    concurrent: Plan,
    print: bool,
    on_timeline: Mutex<Option<OnTimeline>>,
    sheet: Mutex<Sheet>,
}

/// The start and then, after it has been reported, the stop.
struct Sheet {
    began: Instant,
    /// In the order in which they began.
    entries: Vec<Entry>,
    /// By node, whether the start put it up, so that the stop has something to do.
    was_up: Vec<bool>,
    /// The turning points of the stop, once they have come.
    stopping: Option<Instant>,
    requests_ended: Option<Instant>,
    releasing: Option<Instant>,
}

struct Entry {
    lap: Lap,
    node: NodeId,
    from: Instant,
    to: Option<Instant>,
}

/// Ends the lap when it is dropped.
pub(crate) struct Timing<'s>(&'s Recorder, usize);

impl Drop for Timing<'_> {
    fn drop(&mut self) {
        self.0.sheet.lock().entries[self.1].to = Some(Instant::now());
    }
}

impl Stopwatch {
    pub(crate) fn new(table: fn() -> Table, on_timeline: Option<OnTimeline>, print: bool) -> Self {
        Self((print || on_timeline.is_some()).then(|| {
            let sheet = Sheet {
                began: Instant::now(),
                entries: Vec::new(),
                was_up: Vec::new(),
                stopping: None,
                requests_ended: None,
                releasing: None,
            };
            Box::new(Recorder {
                concurrent: concurrent_plan(table()),
                print,
                on_timeline: Mutex::new(on_timeline),
                sheet: Mutex::new(sheet),
            })
        }))
    }

    pub(crate) fn time(&self, lap: Lap, node: NodeId) -> Option<Timing<'_>> {
        let recorder = self.0.as_deref()?;
        let entries = &mut recorder.sheet.lock().entries;
        entries.push(Entry { lap, node, from: Instant::now(), to: None });
        Some(Timing(recorder, entries.len() - 1))
    }

    pub(crate) fn stopping(&self, run: &Run, cause: Cause) {
        let Some(recorder) = &self.0 else { return };
        if run.board.phase() == Phase::Starting {
            let failed = cause == Cause::Failure;
            let story = if failed { Story::FailedToStart } else { Story::Interrupted };
            recorder.report(recorder.start(run, story));
        }
        recorder.sheet.lock().began = Instant::now();
    }

    pub(crate) fn requests_ended(&self) {
        if let Some(recorder) = &self.0 {
            recorder.sheet.lock().requests_ended = Some(Instant::now());
        }
    }

    pub(crate) fn entered(&self, run: &Run, phase: Phase) {
        let Some(recorder) = &self.0 else { return };
        match phase {
            Phase::Starting | Phase::Draining => {}
            Phase::Ready => recorder.report(recorder.start(run, Story::Started)),
            Phase::Stopping => recorder.sheet.lock().stopping = Some(Instant::now()),
            Phase::Releasing => {
                let mut sheet = recorder.sheet.lock();
                let was_ready = sheet.stopping.is_some();
                let is_up = |id| match run.board.status(id) {
                    Status::Up | Status::Degraded => true,
                    status => status == Status::Failing && was_ready,
                };
                sheet.was_up = run.plan.iter().map(|(id, _)| is_up(id)).collect();
                sheet.releasing = Some(Instant::now());
            }
            Phase::Stopped => {
                recorder.report(recorder.stop(run));
                // What it captured should not live as long as some handle does.
                let on_timeline = recorder.on_timeline.lock().take();
                shielded(|| drop(on_timeline));
            }
        }
    }
}

impl Recorder {
    fn report(&self, timeline: Timeline) {
        if self.print {
            to_stderr(&timeline);
        }
        if let Some(on_timeline) = &mut *self.on_timeline.lock() {
            shielded(|| on_timeline(timeline));
        }
    }

    fn start(&self, run: &Run, story: Story) -> Timeline {
        let (sheet, now) = (self.sheet.lock(), Instant::now());
        let steps = sheet.laps(Lap::Start).map(|entry| {
            let (node, status) = (&run.plan[entry.node], run.board.status(entry.node));
            let note = match status {
                _ if entry.to.is_none() => "unfinished",
                Status::Failing => "failed",
                Status::Degraded => "degraded",
                _ => "",
            };
            let has_work = is_step(node) && node.step.start.is_some() && status != Status::Off;
            (entry.node, has_work, sheet.bar(&node.path, entry.from, entry.to.unwrap_or(now), note))
        });
        let (mut bars, saving) = self.weigh(&run.plan, steps.collect());
        if story == Story::Started {
            let last_step = sheet.laps(Lap::Start).filter_map(|entry| entry.to).max();
            bars.extend(sheet.wait("(bind)", last_step.unwrap_or(now), now));
        }
        Timeline { state: run.plan.name(), story, took: now - sheet.began, bars, saving }
    }

    fn stop(&self, run: &Run) -> Timeline {
        let failed = run.journal.fields_that_failed_to_stop();
        let note = |node: &Node| if failed.contains(&node.path) { "failed" } else { "" };
        let (sheet, now) = (self.sheet.lock(), Instant::now());
        let releasing = sheet.releasing.unwrap_or(now);
        let mut bars = Vec::new();

        if let Some((stopping, requests_ended)) = sheet.stopping.zip(sheet.requests_ended) {
            bars.extend(sheet.wait("(drain)", sheet.began, stopping));
            bars.extend(sheet.wait("(requests)", stopping, requests_ended));
            let mut last_task = requests_ended;
            for Entry { node, from, to, .. } in sheet.laps(Lap::StopTask) {
                last_task = to.unwrap_or(releasing);
                let node = &run.plan[*node];
                let bar = sheet.bar(&node.path, *from, last_task, note(node));
                bars.push(Bar { critical: !bar.took.is_zero(), ..bar });
            }
            bars.extend(sheet.wait("(handles)", last_task, releasing));
        } else {
            bars.extend(sheet.wait("(start)", sheet.began, releasing));
        }

        let steps = sheet.laps(Lap::Release).map(|entry| {
            let node = &run.plan[entry.node];
            // The stop does not wait for a field that is still in use.
            let (to, note) = entry.to.map_or((entry.from, "kept"), |to| (to, note(node)));
            let has_work = node.step.release.is_some() || matches!(node.role, Role::Resource);
            let has_work = is_step(node) && has_work && sheet.was_up[entry.node];
            (entry.node, has_work, sheet.bar(&node.path, entry.from, to, note))
        });
        let (releases, saving) = self.weigh(&run.plan, steps.collect());
        bars.extend(releases);
        let story = Story::Stopped;
        Timeline { state: run.plan.name(), story, took: now - sheet.began, bars, saving }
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
}

impl Sheet {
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
