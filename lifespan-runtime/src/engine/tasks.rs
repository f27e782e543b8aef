//! `#[task]` fields: launched together once everything is up, and stopped newest first.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, sleep};
use tokio_util::sync::DropGuard;
use tracing::Instrument;

use super::Engine;
use super::budget::Budget;
use super::host::supplies;
use crate::call::call;
use crate::error::Fault;
use crate::journal::{log, log_setback, log_step, task_span};
use crate::plan::{Args, Code, NodeId, Options, Role};
use crate::run::{Owner, Run};
use crate::settings::LONGEST;
use crate::state::{Origin, Stored};
use crate::timeline::Lap;
use crate::tracker::{Label, Tracker};
use crate::{Action, Retry, Status, Stop, Task};

const MOST_WORKERS: usize = 65_536;

/// A restarted task that has run this long is well again, and its backoff starts over.
const STEADY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Tasks(pub(super) Vec<Launched>);

pub(super) struct Launched {
    pub(super) workers: Tracker,
    pub(super) owner: Arc<Owner>,
}

pub(super) fn validate(options: &Options) -> Result<(), Fault> {
    match (options.every, options.workers) {
        (Some(Duration::ZERO), _) => Err(Fault::error("`every` must be longer than zero")),
        (_, Some(0)) => Err(Fault::error("`workers` is 0; to switch a task off, use `when`")),
        (_, Some(workers)) if workers > MOST_WORKERS => {
            Err(Fault::error(format!("`workers` is {workers}, and the limit is {MOST_WORKERS}")))
        }
        _ => Ok(()),
    }
}

impl Tasks {
    pub(super) fn launch(&mut self, engine: &Engine) {
        let run = &engine.run;
        for (id, node) in run.plan.iter().filter(|(_, node)| matches!(node.role, Role::Task)) {
            // Dropped at once for a task that is switched off.
            let finished = task(run, id).map(|task| task.finished.clone().drop_guard());
            let options = run.options[id].get().filter(|options| !options.off);
            let (Some(finished), Some(options), Some(code)) = (finished, options, node.step.start)
            else {
                continue;
            };
            let launched = Launched { workers: Tracker::default(), owner: Arc::default() };
            let worker = Arc::new(Worker {
                run: run.clone(),
                id,
                code,
                every: options.every,
                owner: launched.owner.clone(),
                _finished: finished,
            });
            run.board.set(id, Status::Up);
            log!(info, field = node.path, "started");
            for _ in 0..options.workers.unwrap_or(1) {
                launched.workers.spawn(&run.runtime, Label::of(id), worker.clone().live());
            }
            self.0.push(launched);
        }
    }

    /// Tells each task to stop. Those that have not ended by the last one's turn are left running.
    pub(super) async fn stop_in_turn(&self, run: &Run, budget: &Budget) {
        run.observers.stopwatch.requests_ended();
        for task in self.0.iter().rev() {
            let began = Instant::now();
            let running = task.workers.labels().first().and_then(|label| label.node);
            let _timing = running.map(|id| run.observers.stopwatch.time(Lap::StopTask, id));
            task.owner.stop.cancel();
            if budget.for_one_task(task.idle()).await
                && let Some(id) = running
            {
                log_step(&run.plan[id].path, "stopped", began.elapsed());
            }
        }
    }
}

impl Launched {
    async fn idle(&self) {
        self.workers.idle().await;
        self.owner.spawned.idle().await;
    }
}

fn task(run: &Run, id: NodeId) -> Option<Stored<Task>> {
    run.store.get(id).map(Stored::new).filter(|task| Stored::optional(task).is_some())
}

/// Shared by a task's copies, so that it is dropped with the last of them.
struct Worker {
    run: Arc<Run>,
    id: NodeId,
    code: Code,
    every: Option<Duration>,
    owner: Arc<Owner>,
    _finished: DropGuard,
}

impl Worker {
    async fn live(self: Arc<Self>) {
        let (node, stop) = (&self.run.plan[self.id], &self.owner.stop);
        if !self.wait_for_earlier_tasks().await {
            return;
        }
        let mut ticks = self.every.map(|every| {
            let mut ticks = interval(every.min(LONGEST));
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            ticks
        });
        let mut delays = Retry::times(0).delays();
        loop {
            if let Some(ticks) = &mut ticks
                && stop.run_until_cancelled(ticks.tick()).await.is_none()
            {
                return;
            }
            let (began, span) = (Instant::now(), task_span(&node.path));
            // The `Drop` of a cancelled run can panic too.
            let ran = AssertUnwindSafe(self.run_once()).catch_unwind().instrument(span.clone());
            let fault = match ran.await.unwrap_or_else(|panic| Err(Fault::panic(panic))) {
                Ok(()) if ticks.is_some() => {
                    delays = Retry::times(0).delays();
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

            if began.elapsed() >= STEADY {
                delays = Retry::times(0).delays();
            }
            let delay = delays.next().unwrap_or_default();
            let failure = self.run.failure(Some(self.id), Action::Run, fault);
            span.in_scope(|| log_setback(&failure, &format!("restarting in {delay:.1?}")));
            drop(span);
            self.run.board.set(self.id, Status::Degraded);
            if stop.run_until_cancelled(sleep(delay)).await.is_none() {
                return;
            }
            self.run.board.set(self.id, Status::Up);
            ticks.iter_mut().for_each(Interval::reset_immediately);
        }
    }

    /// `after` a `once` task means after it has finished. Returns `false` if the stop came first.
    async fn wait_for_earlier_tasks(&self) -> bool {
        let plan = &self.run.plan;
        for earlier in plan[self.id].after.iter().filter(|earlier| plan[**earlier].step.once) {
            let Some(finished) = task(&self.run, *earlier).map(|task| task.finished.clone()) else {
                continue;
            };
            self.run.control.stopping.run_until_cancelled(finished.cancelled()).await;
            // It may have finished by failing.
            if self.run.control.is_stopping() {
                return false;
            }
        }
        true
    }

    async fn run_once(&self) -> Result<(), Fault> {
        let (run, node) = (&self.run, &self.run.plan[self.id]);
        let (deps, args) = supplies(run, self.id).await;
        let args = Args {
            stop: Some(Stop::new(&self.owner.stop)),
            app: node.step.mentions_app.then(|| Origin::of_state(run, node.scope, &self.owner)),
            ..args
        };
        let ends_by_itself = node.step.mentions_stop || self.every.is_some();
        tokio::select! {
            biased;
            result = call(self.code, deps, args) => result.map(drop),
            () = self.owner.stop.cancelled(), if !ends_by_itself => Ok(()),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.run.board.set(self.id, Status::Down);
    }
}
