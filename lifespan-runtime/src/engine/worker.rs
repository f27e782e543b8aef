//! One copy of a task: its runs, their schedule, and the restart after a failure.

use std::cell::Cell;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, sleep_until, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::budget::SETTLE;
use super::host::supplies;
use crate::call::call;
use crate::error::Fault;
use crate::journal::{SLOW, log_setback, task_span};
use crate::plan::{Args, Code, NodeId};
use crate::run::{Owner, Run};
use crate::settings::LONGEST;
use crate::state::{Origin, Stored};
use crate::stop::WATCHES_THE_STOP;
use crate::sync::Mutex;
use crate::tracker::{Label, Tracker};
use crate::{Action, FailureKind, Retry, Status, Stop, Task};

/// A restarted task that has run this long is well again, and its backoff starts over.
const STEADY: Duration = Duration::from_secs(30);

/// However short its interval, a run is not overdue before this.
const SHORTEST_OVERDUE: Duration = Duration::from_secs(1);

pub(super) fn task_value(run: &Run, id: NodeId) -> Option<Stored<Task>> {
    run.store.get(id).map(Stored::new).filter(|task| Stored::optional(task).is_some())
}

/// Shared by a task's copies, so that it is dropped with the last of them.
pub(super) struct Worker {
    pub(super) run: Arc<Run>,
    pub(super) id: NodeId,
    pub(super) code: Code,
    pub(super) every: Option<Duration>,
    pub(super) copies: usize,
    pub(super) owner: Arc<Owner>,
    pub(super) awaited_runs: Arc<Tracker>,
    pub(super) last_runs: CancellationToken,
    pub(super) trouble: Mutex<Trouble>,
    pub(super) _finished: DropGuard,
}

#[derive(Default)]
pub(super) struct Trouble {
    /// How many copies wait to restart, or are overdue.
    unwell: usize,
    last_logged: Option<Instant>,
    unlogged: usize,
}

impl Worker {
    pub(super) async fn live(self: Arc<Self>) {
        let (node, stop) = (&self.run.plan[self.id], &self.owner.stop);
        if !self.wait_for_earlier_tasks().await {
            return;
        }
        let mut ticks = self.every.map(|every| {
            let mut ticks = interval(every.min(LONGEST));
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks
        });
        let mut delays = self.delays();
        loop {
            if let Some(ticks) = &mut ticks
                && (stop.run_until_cancelled(ticks.tick()).await.is_none()
                    || self.last_runs.is_cancelled())
            {
                return;
            }
            let (began, span) = (Instant::now(), task_span(&node.path));
            let owner = self.owner_of_one_run();
            // The `Drop` of a cancelled run can panic too.
            let ran = AssertUnwindSafe(self.run_once(&owner)).catch_unwind();
            let ran = self.note_if_overdue(ran).instrument(span.clone()).await;
            let fault = match ran.unwrap_or_else(|panic| Err(Fault::panic(panic))) {
                Ok(()) if ticks.is_some() => {
                    delays = self.delays();
                    continue;
                }
                Ok(()) if node.step.once || self.run.control.is_stopping() => return,
                Ok(()) => {
                    Fault::error("returned before the stop; if it is meant to, mark it `once`")
                }
                Err(fault) => fault,
            };
            if !node.step.recovers || stop.is_cancelled() {
                return span.in_scope(|| self.run.fail(Some(self.id), Action::Run, fault));
            }

            if self.every.is_none() && began.elapsed() >= STEADY {
                delays = self.delays();
            }
            let delay = delays.next().unwrap_or_default();
            span.in_scope(|| self.log(Action::Run, fault, &format!("restarting in {delay:.1?}")));
            drop(span);
            let _unwell = self.unwell();
            let restart_at = Instant::now() + delay;
            let pause = async {
                self.end_children(&owner, delay.max(SETTLE)).await;
                sleep_until(restart_at).await;
            };
            if stop.run_until_cancelled(pause).await.is_none() {
                return;
            }
            ticks.iter_mut().for_each(Interval::reset_immediately);
        }
    }

    /// The delays before a restart. Those of a periodic task grow up to its interval.
    fn delays(&self) -> impl Iterator<Item = Duration> + use<> {
        let retry = Retry::times(0);
        let longest = self.every.unwrap_or(Duration::MAX);
        let retry = self.every.map_or(retry, |every| retry.max_delay(every));
        retry.delays().map(move |delay| delay.min(longest))
    }

    /// `after` a `once` task means after it has finished. Returns `false` if the stop came first.
    async fn wait_for_earlier_tasks(&self) -> bool {
        let plan = &self.run.plan;
        for earlier in plan[self.id].after.iter().filter(|earlier| plan[**earlier].step.once) {
            let finished = task_value(&self.run, *earlier).map(|task| task.finished.clone());
            let Some(finished) = finished else { continue };
            self.run.control.stopping.run_until_cancelled(finished.cancelled()).await;
            // It may have finished by failing.
            if self.run.control.is_stopping() {
                return false;
            }
        }
        true
    }

    /// A run that may be restarted has a stop of its own, so that its children can end with it.
    fn owner_of_one_run(&self) -> Arc<Owner> {
        if !self.run.plan[self.id].step.recovers {
            return self.owner.clone();
        }
        Arc::new(Owner {
            spawned: self.owner.spawned.clone(),
            stop: self.owner.stop.child_token(),
            of_this_run: Some(Tracker::small()),
        })
    }

    async fn run_once(&self, owner: &Arc<Owner>) -> Result<(), Fault> {
        let (run, step) = (&self.run, &self.run.plan[self.id].step);
        let ends_by_itself = step.mentions_stop || self.every.is_some();
        let may_be_awaited = ends_by_itself || step.mentions_app;
        let _ticket = may_be_awaited.then(|| self.awaited_runs.ticket(Label::default()));
        let (deps, args) = supplies(run, self.id).await;
        let args = Args {
            stop: Some(Stop::new(&owner.stop)),
            app: step.mentions_app.then(|| Origin::of_state(run, run.plan[self.id].scope, owner)),
            ..args
        };
        let cancelled = async {
            owner.stop.cancelled().await;
            if WATCHES_THE_STOP.with(Cell::get) {
                pending::<()>().await;
            }
        };
        let race = async {
            tokio::select! {
                biased;
                result = call(self.code, deps, args) => result.map(drop),
                () = cancelled => Ok(()),
            }
        };
        WATCHES_THE_STOP.scope(Cell::new(ends_by_itself), race).await
    }

    /// A periodic run that outlasts its interval holds up the schedule, and may never end.
    async fn note_if_overdue<T>(&self, run: impl Future<Output = T>) -> T {
        let Some(every) = self.every else { return run.await };
        let (began, mut run, mut _unwell) = (Instant::now(), pin!(run), None);
        loop {
            // Each wait is as long as all before it, so a run that hangs does not fill the log.
            let wait = began.elapsed().max(every).clamp(SHORTEST_OVERDUE, LONGEST);
            if let Ok(output) = timeout(wait, &mut run).await {
                return output;
            }
            _unwell.get_or_insert_with(|| self.unwell());
            let late = format!("is overdue: a run has taken {:.0?}", began.elapsed());
            let fault = Fault::new(FailureKind::Timeout, late);
            self.log(Action::Run, fault, "the next run waits for it");
        }
    }

    /// Tells the work that a failed run has spawned to stop, and after `patience` cancels it.
    async fn end_children(&self, owner: &Owner, patience: Duration) {
        owner.stop.cancel();
        let Some(children) = &owner.of_this_run else { return };
        if timeout(patience, children.idle()).await.is_err() {
            children.cancel();
            // A thread cannot be cancelled, and a restart would add another beside it.
            children.idle().await;
        }
        for label in children.take_cut_short() {
            let why = format!("{}was cancelled with the run that failed", label.subject());
            self.log(Action::Spawn, Fault::new(FailureKind::Cancelled, why), "going on");
        }
    }

    /// Shows the task as degraded for as long as any copy holds one of these.
    fn unwell(&self) -> Unwell<'_> {
        let mut trouble = self.trouble.lock();
        trouble.unwell += 1;
        self.run.board.set(self.id, Status::Degraded);
        Unwell(self)
    }

    /// Copies tend to fail together, so they share one line every few seconds.
    fn log(&self, action: Action, fault: Fault, next: &str) {
        let mut trouble = self.trouble.lock();
        if self.copies > 1 && trouble.last_logged.is_some_and(|last| last.elapsed() < SLOW) {
            trouble.unlogged += 1;
            return;
        }
        trouble.last_logged = Some(Instant::now());
        let next = match std::mem::take(&mut trouble.unlogged) {
            0 => next.to_owned(),
            unlogged => format!("{next} (and {unlogged} more failures of its workers)"),
        };
        drop(trouble);
        log_setback(&self.run.failure(Some(self.id), action, fault), &next);
    }
}

struct Unwell<'w>(&'w Worker);

impl Drop for Unwell<'_> {
    fn drop(&mut self) {
        let mut trouble = self.0.trouble.lock();
        trouble.unwell -= 1;
        if trouble.unwell == 0 {
            self.0.run.board.set(self.0.id, Status::Up);
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.run.board.set(self.id, Status::Down);
        let unlogged = self.trouble.lock().unlogged;
        if unlogged > 0 {
            let fault = Fault::error(format!("{unlogged} more failures of its workers"));
            log_setback(&self.run.failure(Some(self.id), Action::Run, fault), "it has ended");
        }
    }
}
