//! One copy of a task: its runs, their schedule, and the restart after a failure.

use std::cell::Cell;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, sleep, sleep_until, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::acquire_task::with_taken;
use super::budget::SETTLE;
use super::trouble::Trouble;
use crate::base::time::{LONGEST, RAISE_STEP_TIMEOUT};
use crate::base::tracker::{Label, Tracker};
use crate::base::{Stop, WATCHES_THE_STOP};
use crate::plan::OnChange;
use crate::report::{Action, Event, FailureKind, FieldId, Problem, Reporter};
use crate::state::{Access, Origin, Owner};
use crate::step::{Args, Code, Fields, Generation, Retry, Stored, Task, call};

/// A restarted task that has run this long is well again, and its backoff starts over.
const STEADY: Duration = Duration::from_secs(30);

/// However short its interval, a run is not overdue before this.
const SHORTEST_OVERDUE: Duration = Duration::from_secs(1);

pub(super) fn task_value(fields: &Fields, id: FieldId) -> Option<Stored<Task>> {
    fields.store.get(id).map(Stored::new).filter(|task| Stored::optional(task).is_some())
}

/// Shared by a task's copies, so that it is dropped with the last of them.
pub(super) struct Worker {
    pub(super) access: Arc<Access>,
    pub(super) id: FieldId,
    pub(super) code: Code,
    pub(super) every: Option<Duration>,
    pub(super) owner: Arc<Owner>,
    pub(super) awaited_runs: Arc<Tracker>,
    pub(super) last_runs: CancellationToken,
    pub(super) trouble: Trouble,
    pub(super) _finished: DropGuard,
}

impl Worker {
    pub(super) async fn live(self: Arc<Self>) {
        let (field, stop) = (&self.access.fields.plan[self.id], &self.owner.stop);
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
            let (began, span) = (Instant::now(), self.access.fields.span(self.id, Action::Run));
            let owner = self.owner_of_one_run();
            // The `Drop` of a cancelled run can panic too.
            let ran = AssertUnwindSafe(self.run_once(&owner)).catch_unwind();
            let ran = self.note_if_overdue(ran).instrument(span.clone()).await;
            let ran = ran.unwrap_or_else(|panic| Err(Problem::panic(panic)));
            // Only a change of what it mentions tells one run to stop, and not the whole task.
            if owner.stop.is_cancelled() && !stop.is_cancelled() {
                self.reporter().step(self.id, Action::Run, began.elapsed(), ran.is_ok());
                ran.unwrap_or_else(|problem| {
                    self.trouble.log(Action::Run, problem, "running it with the new values")
                });
                match stop.run_until_cancelled(self.end_children(&owner, SETTLE)).await {
                    Some(()) => continue,
                    None => return,
                }
            }
            let may_end =
                ticks.is_some() || field.keys.once || self.reporter().control.is_stopping();
            self.reporter().step(self.id, Action::Run, began.elapsed(), ran.is_ok() && may_end);
            let problem = match ran {
                Ok(()) if ticks.is_some() => {
                    delays = self.delays();
                    continue;
                }
                Ok(()) if may_end => return,
                Ok(()) => {
                    Problem::error("returned before the stop; if it is meant to, mark it `once`")
                }
                Err(problem) => problem,
            };
            if !field.restarts() && field.optional_in.is_some() && !stop.is_cancelled() {
                self.trouble.log(Action::Run, problem, "going on without it");
                // It must not count as finished, or the tasks that are `after` it would begin.
                let _unwell = self.trouble.unwell();
                return stop.cancelled().await;
            }
            if !field.restarts() || stop.is_cancelled() {
                return span.in_scope(|| self.reporter().fail(Some(self.id), Action::Run, problem));
            }

            if self.every.is_none() && began.elapsed() >= STEADY {
                delays = self.delays();
            }
            let delay = delays.next().unwrap_or_default();
            if let Some(problem) = self.trouble.unless_repeated(problem) {
                let failure = &self.reporter().failure(Some(self.id), Action::Run, problem);
                span.in_scope(|| self.reporter().emit(Event::Retry { failure, delay }));
            }
            drop(span);
            let _unwell = self.trouble.unwell();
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

    /// A run that may be followed by another has a stop of its own, so that its children can end with it.
    fn owner_of_one_run(&self) -> Arc<Owner> {
        let field = &self.access.fields.plan[self.id];
        if !field.restarts() && field.keys.on_change != Some(OnChange::Rebuild) {
            return self.owner.clone();
        }
        Arc::new(Owner {
            spawned: self.owner.spawned.clone(),
            stop: self.owner.stop.child_token(),
            of_this_run: Some(Tracker::small()),
        })
    }

    async fn run_once(&self, owner: &Arc<Owner>) -> Result<(), Problem> {
        let (access, fields) = (&self.access, &self.access.fields);
        let field = &fields.plan[self.id];
        let ends_by_itself = field.keys.mentions_stop || self.every.is_some();
        let may_be_awaited = ends_by_itself || field.keys.mentions_app;
        let _ticket = may_be_awaited.then(|| self.awaited_runs.ticket(Label::default()));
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
            tokio::select! {
                biased;
                result = call(self.code, deps, args) => result.map(drop),
                () = cancelled => Ok(()),
                overran = outdated => Err(overran),
            }
        };
        WATCHES_THE_STOP.scope(Cell::new(ends_by_itself), race).await
    }

    /// Applies `on_change` to a run that began in `generation`. Resolves only if the run has been
    /// told to stop for a rebuild, and has overrun.
    fn watch_mentions<'w>(
        &'w self,
        generation: &Generation,
        owner: &'w Owner,
    ) -> impl Future<Output = Problem> + use<'w> {
        let (fields, field) = (&self.access.fields, &self.access.fields.plan[self.id]);
        let on_change = field.keys.on_change.filter(|_| self.every.is_none() && !field.keys.once);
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
            _unwell.get_or_insert_with(|| self.trouble.unwell());
            let late = format!("is overdue: a run has taken {:.0?}", began.elapsed());
            let problem = Problem::new(FailureKind::Timeout, late);
            self.trouble.log(Action::Run, problem, "the next run waits for it");
        }
    }

    /// Tells the work that a run has left behind to stop, and after `patience` cancels it.
    async fn end_children(&self, owner: &Owner, patience: Duration) {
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

    fn reporter(&self) -> &Reporter {
        &self.access.fields.reporter
    }
}
