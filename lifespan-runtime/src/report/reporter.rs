//! Where every part of a run sends its news: the phase, statuses, failures and other events.

use std::time::{Duration, SystemTime};

use super::checks::CheckRounds;
use super::failures::Failures;
use super::health::TaskTimes;
use super::{Action, Cause, Control, Event, Failure, FieldId, Health, Phase, Problem, Status};
use crate::base::output::{say, shielded};
use crate::base::sync::Mutex;

/// Called with each event, on whichever thread it happens, under none of the reporter's locks.
pub(crate) type Listener = Box<dyn Fn(Event<'_>) + Send + Sync>;

pub(crate) struct Reporter {
    /// The name of the outermost struct.
    pub(crate) name: &'static str,
    /// By field, its path and whether health shows it.
    fields: Vec<(String, bool)>,
    pub(crate) control: Control,
    pub(crate) checks: CheckRounds,
    listeners: Vec<Listener>,
    state: Mutex<State>,
}

struct State {
    phase: Phase,
    statuses: Vec<FieldStatus>,
    /// By field.
    times: Vec<TaskTimes>,
    failures: Failures,
    /// The error that a job's body returned. Its caller gets it, unless a failure takes its place.
    error_of_the_body: Option<Failure>,
    /// Nobody is waiting for the run's error.
    unread: bool,
}

/// Why a field's value is older than it should be. While it is up, it then shows as degraded.
#[derive(Clone, Copy)]
pub(crate) enum Stale {
    ReloadFailed,
    /// Something that it was built from has changed.
    Outdated,
}

#[derive(Clone, Copy)]
struct FieldStatus {
    own: Status,
    /// Indexed by [`Stale`].
    stale: [bool; 2],
}

impl FieldStatus {
    fn shown(self) -> Status {
        if self.own == Status::Up && self.stale.contains(&true) {
            Status::Degraded
        } else {
            self.own
        }
    }
}

impl Reporter {
    pub(crate) fn new(
        name: &'static str,
        fields: Vec<(String, bool)>,
        control: Control,
        listeners: Vec<Listener>,
    ) -> Self {
        let state = Mutex::new(State {
            phase: Phase::Starting,
            statuses: vec![FieldStatus { own: Status::Pending, stale: [false; 2] }; fields.len()],
            times: vec![TaskTimes::default(); fields.len()],
            failures: Failures::default(),
            error_of_the_body: None,
            unread: false,
        });
        Self { name, fields, control, checks: CheckRounds::default(), listeners, state }
    }

    pub(crate) fn path(&self, field: FieldId) -> &str {
        &self.fields[field].0
    }

    /// A listener that panics must not end the teardown, or keep the event from the others.
    pub(crate) fn emit(&self, event: Event<'_>) {
        self.listeners.iter().for_each(|listener| _ = shielded(|| listener(event)));
    }

    pub(crate) fn step(&self, field: FieldId, action: Action, took: Duration, succeeded: bool) {
        self.emit(Event::Step { field: self.path(field), action, took, succeeded });
    }
}

/// Health.
impl Reporter {
    pub(crate) fn phase(&self) -> Phase {
        self.state.lock().phase
    }

    /// Unlike [`Self::enter`], it emits no event.
    pub(crate) fn set_phase(&self, phase: Phase) {
        self.state.lock().phase = phase;
    }

    pub(crate) fn enter(&self, phase: Phase, elapsed: Duration) {
        self.set_phase(phase);
        self.emit(Event::Phase { phase, elapsed });
    }

    /// If the runtime has ended under the run, nothing is up any more. No event says so, since
    /// whatever a listener writes to may be gone too.
    pub(crate) fn abandon(&self) {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.phase, Phase::Stopped) != Phase::Stopped {
            state.statuses.iter_mut().for_each(|status| status.own = Status::Down);
        }
    }

    /// The status that was set, even if the field is [`Stale`].
    pub(crate) fn status(&self, field: FieldId) -> Status {
        self.state.lock().statuses[field].own
    }

    pub(crate) fn shown_status(&self, field: FieldId) -> Status {
        self.state.lock().statuses[field].shown()
    }

    pub(crate) fn set_status(&self, field: FieldId, to: Status) {
        self.update(field, |status| status.own = to);
    }

    /// Gives whether the field was already stale for this reason.
    pub(crate) fn set_stale(&self, field: FieldId, reason: Stale, is_stale: bool) -> bool {
        self.update(field, |status| std::mem::replace(&mut status.stale[reason as usize], is_stale))
    }

    /// For a field with `on_change = keep`, given a mention of it that has `changed`.
    pub(crate) fn set_outdated(&self, field: FieldId, changed: Option<FieldId>) {
        let was_outdated = self.set_stale(field, Stale::Outdated, changed.is_some());
        if let Some(changed) = changed.filter(|_| !was_outdated) {
            self.emit(Event::Outdated { field: self.path(field), changed: self.path(changed) });
        }
    }

    pub(crate) fn set_last_success(&self, task: FieldId, at: SystemTime) {
        self.state.lock().times[task].last_success = Some(at);
        self.emit(Event::TaskSucceeded { field: self.path(task), at });
    }

    pub(crate) fn set_next_run(&self, task: FieldId, next_run: Option<SystemTime>) {
        self.state.lock().times[task].next_run = next_run;
        if let Some(at) = next_run {
            self.emit(Event::TaskScheduled { field: self.path(task), at });
        }
    }

    fn update<T>(&self, field: FieldId, change: impl FnOnce(&mut FieldStatus) -> T) -> T {
        let mut state = self.state.lock();
        let status = &mut state.statuses[field];
        let (from, output, to) = (status.shown(), change(status), status.shown());
        drop(state);
        if let (path, true) = &self.fields[field]
            && from != to
        {
            self.emit(Event::Status { field: path, from, to });
        }
        output
    }

    /// The health after a round of checks.
    pub(crate) async fn checked_health(&self) -> Health {
        if self.phase() == Phase::Ready && !self.control.is_stopping() {
            self.checks.run().await;
        }
        self.health()
    }

    pub(crate) fn health(&self) -> Health {
        let state = self.state.lock();
        let fields = self.fields.iter().zip(&state.statuses).filter(|((_, shown), _)| *shown);
        let tasks = state
            .times
            .iter()
            .enumerate()
            .filter(|(_, it)| it.last_success.or(it.next_run).is_some());
        // Readiness must fail as soon as a stop is asked for, even before the engine has noticed.
        let is_late = state.phase == Phase::Ready && self.control.is_stopping();
        Health {
            phase: if is_late { Phase::Draining } else { state.phase },
            fields: fields.map(|((path, _), status)| (path.clone(), status.shown())).collect(),
            tasks: tasks.map(|(task, times)| (self.path(task).to_owned(), *times)).collect(),
        }
    }
}

/// Failures.
impl Reporter {
    pub(crate) fn failure(
        &self,
        field: Option<FieldId>,
        action: Action,
        problem: Problem,
    ) -> Failure {
        let field = field.map(|field| self.path(field).to_owned());
        Failure { field, phase: self.phase(), action, problem }
    }

    /// A failure that the run survives; `next` says how.
    pub(crate) fn setback(&self, field: FieldId, action: Action, problem: Problem, next: &str) {
        self.emit(Event::Setback { failure: &self.failure(Some(field), action, problem), next });
    }

    /// Fails the run, and begins the stop if it has not begun. Listeners hear of it at once, while
    /// telemetry is still up.
    pub(crate) fn fail(&self, field: Option<FieldId>, action: Action, problem: Problem) {
        let earlier = self.state.lock().error_of_the_body.take();
        for failure in earlier.into_iter().chain([self.failure(field, action, problem)]) {
            let text = failure.problem.to_string();
            let mut state = self.state.lock();
            let (added, unread) = (state.failures.add(failure, text), state.unread);
            drop(state);
            let Some(failure) = added else { continue };
            self.emit(Event::Failed { failure: &failure });
            if unread {
                show_if_unlogged(&failure);
            }
        }
        self.control.stop(Cause::Failure);
    }

    /// Puts the error of a job's body among the failures, but only if the run has others.
    pub(crate) fn body_failed(&self, problem: Problem) {
        let failure = self.failure(None, Action::Run, problem);
        let mut state = self.state.lock();
        if state.failures.list.is_empty() {
            state.error_of_the_body = Some(failure);
        } else {
            drop(state);
            self.fail(None, Action::Run, failure.problem);
        }
    }

    pub(crate) fn take_failures(&self) -> Vec<Failure> {
        let mut state = self.state.lock();
        state.error_of_the_body = None;
        std::mem::take(&mut state.failures).list
    }

    /// Call it when no caller is left to get the run's `Error`. Failures that the log may have
    /// missed then go to stderr.
    pub(crate) fn nobody_waits(&self) {
        self.state.lock().unread = true;
        self.take_failures().iter().for_each(show_if_unlogged);
    }
}

/// Once the releases begin, the log's writer may be among what is gone, and a closed writer drops
/// lines without a word. So a late failure that no caller will see goes to stderr too.
fn show_if_unlogged(failure: &Failure) {
    if failure.phase >= Phase::Releasing && !failure.problem.is_on_stderr() {
        say(failure);
    }
}
