//! One copy of a task: a run of it, and the restart after a failure.

use std::cell::Cell;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{Instrument, Span};

use super::schedule::Schedule;
use super::trouble::Trouble;
use crate::base::clock::Clock;
use crate::base::time::{LONGEST, RAISE_STEP_TIMEOUT, RAISE_TIMEOUT};
use crate::base::tracker::{Label, Tracker};
use crate::base::{Stop, WATCHES_THE_STOP};
use crate::engine::acquire_task::with_taken;
use crate::engine::budget::SETTLE;
use crate::plan::{Field, OnChange};
use crate::report::{Action, Event, FailureKind, FieldId, Problem, Reporter};
use crate::state::{Access, Origin, Owner};
use crate::step::{Args, Code, Fields, Generation, Options, Retry, Stored, Task, call};

/// A restarted task that has run this long is well again, and its backoff starts over.
const STEADY: Duration = Duration::from_secs(30);

pub(super) fn task_value(fields: &Fields, id: FieldId) -> Option<Stored<Task>> {
    fields.store.get(id).map(Stored::new).filter(|task| Stored::optional(task).is_some())
}

/// Shared by a task's copies, so that it is dropped with the last of them.
pub(super) struct Worker {
    pub(super) access: Arc<Access>,
    pub(super) id: FieldId,
    pub(super) code: Code,
    pub(super) options: Options,
    pub(super) clock: Clock,
    pub(super) owner: Arc<Owner>,
    pub(super) awaited_runs: Arc<Tracker>,
    pub(super) last_runs: CancellationToken,
    pub(super) trouble: Trouble,
    pub(super) _finished: DropGuard,
}

/// One evaluation of `run`.
pub(super) struct Run {
    pub(super) began: Instant,
    pub(super) span: Span,
    pub(super) owner: Arc<Owner>,
}

impl Worker {
    pub(super) async fn live(self: Arc<Self>) {
        let is_claimed = self.access.fields.steps[self.id].claim.is_some();
        // Before the wait, so that the instants which pass during it are logged.
        let schedule = Schedule::new(&self.options, is_claimed, &self.clock, &self.trouble);
        if !self.wait_for_earlier_tasks().await {
            return;
        }
        // Boxed, so that a worker has room only for its own kind of life.
        match schedule {
            Some(schedule) => Box::pin(self.repeat(schedule)).await,
            None => Box::pin(self.keep_running()).await,
        };
    }

    /// The life of a task that is not periodic. Gives `None` at its end.
    async fn keep_running(&self) -> Option<()> {
        let (keys, stop) = (self.field().keys, &self.owner.stop);
        let mut delays = Retry::times(0).delays();
        loop {
            let run = self.begin_run();
            let may_be_awaited = keys.mentions_stop || keys.mentions_app;
            let awaited = may_be_awaited.then(|| self.awaited_runs.ticket(Label::default()));
            let result = self.run(&run).await;
            drop(awaited);
            // Only a change of what it mentions tells one run to stop, and not the whole task.
            if run.owner.stop.is_cancelled() && !stop.is_cancelled() {
                self.end_run(&run, result.is_ok());
                result.unwrap_or_else(|problem| {
                    self.trouble.log(Action::Run, problem, "running it with the new values")
                });
                stop.run_until_cancelled(self.end_children(&run.owner, SETTLE)).await?;
                continue;
            }
            let may_end = keys.once || self.reporter().control.is_stopping();
            self.end_run(&run, result.is_ok() && may_end);
            let problem = match result {
                Ok(()) if may_end => return None,
                Ok(()) => {
                    Problem::error("returned before the stop; if it is meant to, mark it `once`")
                }
                Err(problem) => problem,
            };
            if run.began.elapsed() >= STEADY {
                delays = Retry::times(0).delays();
            }
            self.restart_or_fail(run, problem, delays.next().unwrap_or_default()).await?;
            self.reporter().set_next_run(self.id, None);
        }
    }

    /// Gives `Some` when it is time to run again.
    pub(super) async fn restart_or_fail(
        &self,
        run: Run,
        problem: Problem,
        delay: Duration,
    ) -> Option<()> {
        let (Run { span, owner, .. }, field, stop) = (run, self.field(), &self.owner.stop);
        if !field.restarts() && field.optional_in.is_some() && !stop.is_cancelled() {
            self.trouble.log(Action::Run, problem, "going on without it");
            // It must not count as finished, or the tasks that are `after` it would begin.
            let _unwell = self.trouble.unwell();
            stop.cancelled().await;
            return None;
        }
        if !field.restarts() || stop.is_cancelled() {
            span.in_scope(|| self.reporter().fail(Some(self.id), Action::Run, problem));
            return None;
        }

        if let Some(problem) = self.trouble.unless_repeated(problem) {
            let failure = &self.reporter().failure(Some(self.id), Action::Run, problem);
            span.in_scope(|| self.reporter().emit(Event::Retry { failure, delay }));
        }
        drop(span);
        let (_unwell, restart_at) = (self.trouble.unwell(), Instant::now() + delay);
        self.trouble.next_run(self.clock.now() + delay);
        let pause = async {
            self.end_children(&owner, delay.max(SETTLE)).await;
            sleep_until(restart_at).await;
        };
        stop.run_until_cancelled(pause).await
    }

    /// `after` a `once` task means after it has finished. Returns `false` if the stop came first.
    async fn wait_for_earlier_tasks(&self) -> bool {
        let plan = &self.access.fields.plan;
        for earlier in plan[self.id].after.iter().filter(|earlier| plan[**earlier].keys.once) {
            let finished =
                task_value(&self.access.fields, *earlier).map(|task| task.finished.clone());
            let Some(finished) = finished else { continue };
            self.reporter().control.stopping.run_until_cancelled(finished.cancelled()).await;
            // It may have finished by failing.
            if self.reporter().control.is_stopping() {
                return false;
            }
        }
        true
    }

    pub(super) fn begin_run(&self) -> Run {
        let keys = self.field().keys;
        let may_end_alone = keys.on_error.is_some()
            || keys.on_change == Some(OnChange::Rebuild)
            || self.options.timeout.is_some();
        // Such a run has a stop of its own, so that its children can end with it.
        let owner = match may_end_alone {
            true => Arc::new(Owner {
                spawned: self.owner.spawned.clone(),
                stop: self.owner.stop.child_token(),
                of_this_run: Some(Tracker::small()),
            }),
            false => self.owner.clone(),
        };
        Run { began: Instant::now(), span: self.access.fields.span(self.id, Action::Run), owner }
    }

    pub(super) async fn run(&self, run: &Run) -> Result<(), Problem> {
        // The `Drop` of a cancelled run can panic too.
        let ran = AssertUnwindSafe(self.evaluate(&run.owner)).catch_unwind();
        ran.instrument(run.span.clone()).await.unwrap_or_else(|panic| Err(Problem::panic(panic)))
    }

    pub(super) fn end_run(&self, run: &Run, succeeded: bool) {
        self.reporter().step(self.id, Action::Run, run.began.elapsed(), succeeded);
        if succeeded && (self.options.is_periodic() || self.field().keys.once) {
            self.reporter().set_last_success(self.id, self.clock.now());
        }
    }

    async fn evaluate(&self, owner: &Arc<Owner>) -> Result<(), Problem> {
        let (access, fields, field) = (&self.access, &self.access.fields, self.field());
        let ends_by_itself = field.keys.mentions_stop || self.options.is_periodic();
        let generation = Arc::new(fields.store.generation());
        let (deps, args) =
            with_taken(fields, self.id, fields.mentions(self.id, &generation.cells)).await;
        let outdated = self.watch_mentions(&generation, owner);
        let app = |generation: Arc<Generation>| {
            let state = fields.plan.state_of(field.scope);
            Box::new((Origin::new(access, field.scope, state, &generation, owner), generation)) as _
        };
        let supplied = field.keys.mentions_app.then_some(generation).map(app);
        let args = Args { stop: Some(Stop::new(&owner.stop)), supplied, ..args };
        let cancelled = async {
            owner.stop.cancelled().await;
            if WATCHES_THE_STOP.with(Cell::get) {
                pending::<()>().await;
            }
        };
        let race = async {
            let mut running = pin!(call(self.code, deps, args));
            let overran = tokio::select! {
                biased;
                result = &mut running => return result.map(drop),
                () = cancelled => return Ok(()),
                overran = outdated => return Err(overran),
                overran = self.timeout() => overran,
            };
            owner.stop.cancel();
            // A thread cannot be cancelled, and the next run must not begin beside it.
            if matches!(self.code, Code::Blocking(_)) && field.keys.on_error.is_some() {
                let _unwell = self.trouble.unwell();
                self.trouble.log(Action::Run, overran.clone(), "the next run waits for its thread");
                let _ = running.await;
            }
            Err(overran)
        };
        WATCHES_THE_STOP.scope(Cell::new(ends_by_itself), race).await
    }

    async fn timeout(&self) -> Problem {
        let Some(limit) = self.options.timeout else { return pending().await };
        sleep(limit.min(LONGEST)).await;
        Problem::timeout(limit, RAISE_TIMEOUT)
    }

    /// Applies `on_change` to a run that began in `generation`. Resolves only if the run has been
    /// told to stop for a rebuild, and has overrun.
    fn watch_mentions<'w>(
        &'w self,
        generation: &Generation,
        owner: &'w Owner,
    ) -> impl Future<Output = Problem> + use<'w> {
        let (fields, field) = (&self.access.fields, self.field());
        let is_endless = !self.options.is_periodic() && !field.keys.once;
        let on_change = field.keys.on_change.filter(|_| is_endless);
        let watched = on_change.map(|it| (it, fields.lasting_mentions(self.id, &generation.cells)));
        let (began, state) = (generation.number, fields.plan.state_of(field.scope));
        async move {
            let Some((on_change, built_from)) = watched else { return pending().await };
            let mut seen = began;
            loop {
                let has_new_app = field.keys.mentions_app && fields.store.since(state) > began;
                let changed = fields.changed_mention(self.id, &built_from, &[], false);
                match (on_change, changed.or(has_new_app.then_some(state))) {
                    (OnChange::Keep, changed) => self.reporter().set_outdated(self.id, changed),
                    (OnChange::Rebuild, None) => {}
                    (OnChange::Rebuild, Some(_)) => break,
                }
                fields.store.replaced(&fields.plan.replaceable, seen).await;
                seen = fields.store.generation().number;
            }
            // Once the service is stopping, the task keeps its turn in that.
            if self.reporter().control.is_stopping() {
                return pending().await;
            }
            owner.stop.cancel();
            sleep(fields.step_timeout).await;
            Problem::timeout(fields.step_timeout, RAISE_STEP_TIMEOUT)
        }
    }

    /// Tells the work that a run has left behind to stop, and after `patience` cancels it.
    pub(super) async fn end_children(&self, owner: &Owner, patience: Duration) {
        owner.stop.cancel();
        let Some(children) = &owner.of_this_run else { return };
        let mut wait = patience;
        // A thread cannot be cancelled, and a restart would add another beside it.
        while timeout(wait, children.idle()).await.is_err() {
            for label in children.labels().into_iter().filter(|_| wait > patience) {
                let why = format!("{}is still running, though its run has ended", label.subject());
                let problem = Problem::new(FailureKind::Overstayed, why);
                self.trouble.log(Action::Spawn, problem, "the next run waits for it");
            }
            children.cancel_present();
            wait = (wait * 2).min(LONGEST);
        }
        for label in children.take_cut_short() {
            let why = format!("{}was cancelled, because its run had ended", label.subject());
            self.trouble.log(Action::Spawn, Problem::new(FailureKind::Cancelled, why), "going on");
        }
    }

    pub(super) fn field(&self) -> &Field {
        &self.access.fields.plan[self.id]
    }

    pub(super) fn reporter(&self) -> &Reporter {
        &self.access.fields.reporter
    }
}
