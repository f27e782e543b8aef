//! Turns the events of a run into its timelines.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::path::slowest_chain;
use super::{Bar, Subject, Timeline};
use crate::plan::{Plan, Role};
use crate::report::{Action, Event, FailureKind, FieldId, Phase, Status};

/// What is not a resource, a hook or a task gets a bar only if it took this long.
const NOTICEABLE: Duration = Duration::from_millis(1);

pub(crate) struct Recorder {
    plan: Arc<Plan>,
    /// The plan as it would be under `concurrent`.
    concurrent: Plan,
    ids: HashMap<String, FieldId>,
    phase: Phase,
    is_reloading: bool,
    /// When the start began and then, once that has been drawn, the stop.
    began: Instant,
    /// When the last wait or task of the stop ended.
    latest: Instant,
    /// The waits and the tasks so far.
    bars: Vec<Bar>,
    /// The fields' starts or releases so far. One that has not ended is noted as unfinished.
    steps: Vec<(FieldId, Bar)>,
    /// By field, what went wrong with it in the stop.
    notes: HashMap<String, &'static str>,
}

impl Recorder {
    pub(crate) fn new(plan: Arc<Plan>, concurrent: Plan) -> Self {
        let ids = plan.iter().rev().map(|(id, field)| (field.path.clone(), id)).collect();
        let (now, phase) = (Instant::now(), Phase::Starting);
        let (bars, steps, notes) = Default::default();
        Self {
            plan,
            concurrent,
            ids,
            phase,
            is_reloading: false,
            began: now,
            latest: now,
            bars,
            steps,
            notes,
        }
    }

    /// Gives a timeline if `event` completes one.
    pub(crate) fn record(&mut self, event: Event<'_>) -> Option<Timeline> {
        let now = Instant::now();
        match (event, self.phase) {
            (Event::Phase { phase, .. }, _) => return self.enter(phase),
            (Event::Stop { cause }, phase) => {
                let failed = cause == "failure";
                let subject = if failed { Subject::FailedStart } else { Subject::InterruptedStart };
                let start = (phase == Phase::Starting).then(|| self.draw(subject));
                self.steps.clear();
                (self.began, self.latest) = (now, now);
                return start;
            }
            (Event::Status { field, to: Status::Starting, .. }, Phase::Starting) => {
                let bar = Bar { note: "unfinished", ..self.bar(field, Duration::ZERO) };
                self.steps.push((self.ids[field], bar));
            }
            (Event::Status { field, from: Status::Starting, to }, Phase::Starting) => {
                let position = self.steps.iter().rposition(|(_, bar)| bar.name == field)?;
                let bar = &mut self.steps[position].1;
                (bar.took, self.latest) = ((now - self.began).saturating_sub(bar.from), now);
                bar.note = match to {
                    Status::Failing => "failed",
                    Status::Degraded => "degraded",
                    _ => "",
                };
                if to == Status::Off && bar.took < NOTICEABLE {
                    self.steps.remove(position);
                }
            }
            (Event::ReloadBegan { .. }, _) => {
                self.steps.clear();
                (self.began, self.is_reloading) = (now, true);
            }
            (Event::Step { field, action: Action::Acquire, took, succeeded }, Phase::Ready)
                if self.is_reloading =>
            {
                let note = if succeeded { "unchanged" } else { "failed" };
                self.steps.push((self.ids[field], Bar { note, ..self.bar(field, took) }));
            }
            (Event::Reload { whole, replaced, succeeded, .. }, _) => {
                self.is_reloading = false;
                let acquired = self.steps.iter_mut().filter(|(_, bar)| bar.note != "failed");
                for (_, bar) in
                    acquired.filter(|(_, bar)| !succeeded || replaced.contains(&bar.name))
                {
                    bar.note = if succeeded { "replaced" } else { "" };
                }
                let subject = if succeeded { Subject::Reload } else { Subject::FailedReload };
                // A timer that finds nothing new would fill the log.
                return (whole || !succeeded || !replaced.is_empty()).then(|| self.draw(subject));
            }
            (Event::RequestsEnded { .. }, Phase::Stopping) => self.wait("(requests)"),
            (Event::TaskStopped { field, took, .. }, _) => {
                self.bars.push(self.bar(field, took));
                self.latest = now;
            }
            (Event::Step { field, action: Action::Release, took, .. }, Phase::Releasing) => {
                self.steps.push((self.value_of(field), self.bar(field, took)));
            }
            (Event::Failed { failure }, phase) if phase != Phase::Ready => {
                let field = failure.field()?;
                let is_kept = phase == Phase::Releasing
                    && matches!(failure.kind(), FailureKind::Kept | FailureKind::Overstayed)
                    && failure.action() != Action::Defer;
                if is_kept {
                    self.steps.push((self.value_of(field), self.bar(field, Duration::ZERO)));
                }
                if is_kept || failure.phase() > Phase::Ready {
                    self.notes.insert(field.to_owned(), if is_kept { "kept" } else { "failed" });
                }
            }
            _ => {}
        }
        None
    }

    fn enter(&mut self, phase: Phase) -> Option<Timeline> {
        match (std::mem::replace(&mut self.phase, phase), phase) {
            (_, Phase::Ready) => {
                self.wait("(bind)");
                return Some(self.draw(Subject::Start));
            }
            (_, Phase::Stopping) => self.wait("(drain)"),
            (Phase::Starting, Phase::Releasing) => {
                self.steps.clear();
                self.latest = self.began;
                self.wait("(start)");
            }
            (_, Phase::Releasing) => self.wait("(handles)"),
            (_, Phase::Stopped) => return Some(self.draw(Subject::Stop)),
            _ => {}
        }
        None
    }

    /// A mount is released when its child's struct is.
    fn value_of(&self, path: &str) -> FieldId {
        match self.plan[self.ids[path]].role {
            Role::Mount { child } => self.plan.state_of(child),
            _ => self.ids[path],
        }
    }

    /// A bar that ends now.
    fn bar(&self, name: &str, took: Duration) -> Bar {
        let from = self.began.elapsed().saturating_sub(took);
        Bar { name: name.to_owned(), from, took, critical: false, note: "" }
    }

    /// The time since the last bar, which belongs to no field.
    fn wait(&mut self, name: &str) {
        let took = std::mem::replace(&mut self.latest, Instant::now()).elapsed();
        self.bars.extend((took >= NOTICEABLE).then(|| self.bar(name, took)));
    }

    fn draw(&mut self, subject: Subject) -> Timeline {
        let (mut bars, mut steps) =
            (std::mem::take(&mut self.bars), std::mem::take(&mut self.steps));
        let took = self.began.elapsed();
        mark_critical_waits(&mut bars);

        let mut by_field = vec![Duration::ZERO; self.plan.fields.len()];
        for (id, bar) in &mut steps {
            if bar.note == "unfinished" {
                bar.took = took.saturating_sub(bar.from);
            }
            by_field[*id] += bar.took;
        }
        let critical = slowest_chain(&self.concurrent, &by_field);
        let saving = slowest_chain(&self.plan, &by_field).took.saturating_sub(critical.took);
        // A reload acquires one field at a time, even under `concurrent`.
        let saving = if self.phase == Phase::Ready && subject != Subject::Start {
            Duration::ZERO
        } else {
            saving
        };
        let steps = steps.into_iter().filter_map(|(id, bar)| {
            let has_work = matches!(self.plan[id].role, Role::Resource | Role::Hook);
            let critical = critical.members[id] && !bar.took.is_zero();
            (has_work || bar.took >= NOTICEABLE).then_some(Bar { critical, ..bar })
        });
        if subject == Subject::Stop {
            bars.extend(steps);
            let note = |bar: &Bar| self.notes.get(&bar.name).copied().unwrap_or_default();
            bars.iter_mut().for_each(|bar| bar.note = note(bar));
        } else {
            bars.splice(..0, steps);
        }
        bars.sort_by_key(|bar| bar.from);
        Timeline { state: self.plan.name(), subject, took, bars, saving }
    }
}

/// Tasks may stop side by side. Going back from the last bar, each critical one is the slowest that
/// began before the next.
fn mark_critical_waits(bars: &mut [Bar]) {
    let mut latest_first: Vec<_> = bars.iter_mut().collect();
    latest_first.sort_by_key(|bar| Reverse(bar.from + bar.took));
    let mut next = Duration::MAX;
    for bar in latest_first {
        bar.critical =
            !bar.took.is_zero() && (bar.from + bar.took).saturating_sub(NOTICEABLE) <= next;
        next = if bar.critical { bar.from } else { next };
    }
}
