//! The life of one field, up to its turn to be released: start, recover, answer checks.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Engine;
use super::acquire_task::AcquireTask;
use super::attempt::{Attempt, Failed};
use super::discarded::Discarded;
use super::limit::Limit;
use super::retry::Acquired;
use super::unwind::Kept;
use crate::base::time::RAISE_CHECK_TIMEOUT;
use crate::plan::{Field, Role};
use crate::report::{Action, Event, FieldId, Problem, Status};
use crate::step::{Code, Fields, Options, Task, Value, unbox};

/// The bound on a check for readiness that has no `check_timeout`.
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Life<'e> {
    pub(super) engine: &'e Engine,
    pub(super) fields: &'e Arc<Fields>,
    pub(super) id: FieldId,
    pub(super) field: &'e Field,
    pub(super) options: Options,
    pub(super) attempt: Attempt,
    pub(super) discarded: Discarded,
}

/// How a field's start ended, and so what there is to do until its release.
enum Started {
    /// It failed, or the stop came between two attempts.
    No,
    Idle,
    Acquired,
    Degraded(Code),
}

pub(super) async fn live(engine: &Engine, id: FieldId) -> Option<Box<Kept<'_>>> {
    let fields = &engine.fields;
    let mut life = Life {
        engine,
        fields,
        id,
        field: &fields.plan[id],
        options: Options::default(),
        attempt: Attempt::new(fields, id),
        discarded: Discarded::default(),
    };
    let up = async {
        engine.turns.to_start(id).await;
        if !fields.reporter.control.is_stopping() {
            // Boxed, so that the many fields which only wait stay small.
            Box::pin(life.start_and_keep_up()).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = engine.turns.to_release(id) => {}
        () = up => {}
    }
    Box::pin(life.unwind()).await
}

impl Life<'_> {
    async fn start_and_keep_up(&mut self) {
        let turns = &self.engine.turns;
        turns.begin_start();
        let started = self.start().await.unwrap_or_else(|(action, problem)| {
            self.attempt.abandon();
            self.set(Status::Failing);
            self.fields.reporter.fail(Some(self.id), action, problem);
            Started::No
        });
        turns.end_start(self.id, !matches!(started, Started::No));
        match started {
            Started::No | Started::Idle => {}
            Started::Acquired => self.watch().await,
            Started::Degraded(code) => self.recover(code).await,
        }
    }

    async fn start(&mut self) -> Result<Started, Failed> {
        let Self { engine, fields, id, field, .. } = *self;
        let path = field.path.as_str();
        if !engine.scopes.is_open(field.scope) {
            return Ok(self.put_up(None, Status::Off));
        }
        if fields.store.get(id).is_some() {
            if !matches!(field.role, Role::Input) {
                fields.reporter.emit(Event::Skipped { field: path, replaced: true });
            }
            self.set(Status::Up);
            return Ok(Started::Idle);
        }
        let (steps, is_task) = (&fields.steps[id], matches!(field.role, Role::Task));
        if steps.start.is_some() && !is_task {
            self.set(Status::Starting);
        }
        self.options.off = is_task && engine.scopes.without_tasks(field.scope);
        if self.options.off {
            fields.reporter.emit(Event::Skipped { field: path, replaced: false });
        } else {
            self.configure().await.map_err(|problem| (Action::Configure, problem))?;
        }

        Ok(match (field.role, steps.start, steps.assemble) {
            (Role::Task, ..) => {
                let status = if self.options.off { Status::Off } else { Status::Pending };
                self.put_up(Some(Box::new(Task { finished: Default::default() })), status)
            }
            _ if self.options.off => self.put_up(None, Status::Off),
            (Role::PerRequest, ..) => self.put_up(Some(Box::new(())), Status::Up),
            (.., Some(assemble)) => {
                self.put_up(Some(assemble(&fields.lasting_mentions(id))), Status::Up)
            }
            (_, Some(code), _) => self.acquire(code).await?,
            (_, None, _) => {
                self.attempt.owes_release = fields.is_lone_shutdown_hook(id);
                engine.turns.owe(id, self.attempt.owes_release);
                self.put_up(None, Status::Up)
            }
        })
    }

    /// For a field that needs none of the user's code.
    fn put_up(&self, value: Option<Value>, status: Status) -> Started {
        let cell = (self.fields.steps[self.id].cell)();
        value.into_iter().for_each(|value| cell.fill(value));
        self.fields.store.put(self.id, cell);
        self.set(status);
        Started::Idle
    }

    async fn configure(&mut self) -> Result<(), Problem> {
        if let Some(code) = self.fields.steps[self.id].options {
            let limit = Limit::of_a_step(self.fields);
            let options = self.attempt.evaluate(code, Action::Configure, &limit).await?;
            self.options = options.map(unbox).unwrap_or_default();
            super::tasks::validate(&self.options)?;
        }
        self.fields.options[self.id].get_or_init(|| self.options.clone());
        Ok(())
    }

    async fn acquire(&mut self, code: Code) -> Result<Started, Failed> {
        match self.acquire_with_retries(code).await {
            Acquired::Yes(given) => {
                if let (Role::Mount { child }, Some(given)) = (self.field.role, given) {
                    self.engine.scopes.open(self.fields, child, unbox(given));
                }
                self.publish();
                Ok(Started::Acquired)
            }
            Acquired::No((action, problem)) if self.field.degrades() => {
                self.fields.reporter.setback(self.id, action, problem, "going on without it");
                if !self.discard_and_wait(Duration::ZERO).await {
                    return Ok(Started::No);
                }
                self.put_up(None, Status::Degraded);
                Ok(Started::Degraded(code))
            }
            Acquired::No(failed) => Err(failed),
            Acquired::Stopped => Ok(Started::No),
        }
    }

    /// Makes the attempt's value reachable: in its own cell, or in the empty one that others hold.
    fn publish(&mut self) {
        let Some(mut cell) = self.attempt.cell.take() else { return };
        match self.fields.store.get(self.id) {
            None => self.fields.store.put(self.id, cell),
            Some(shared) => {
                let value = Arc::get_mut(&mut cell).and_then(|cell| cell.take());
                value.into_iter().for_each(|value| shared.fill(value));
            }
        }
        self.set(Status::Up);
    }

    async fn recover(&mut self, code: Code) {
        let reporter = &self.fields.reporter;
        for delay in self.retry().delays() {
            if !self.discard_and_wait(delay).await {
                return;
            }
            match reporter.control.stopping.run_until_cancelled(self.try_once(code)).await {
                Some(Ok(_)) => {
                    self.publish();
                    return self.watch().await;
                }
                Some(Err((action, problem))) => {
                    reporter.setback(self.id, action, problem, "still degraded");
                }
                None => return self.attempt.abandon(),
            }
        }
    }

    /// Answers rounds of checks, and hears of failed helpers.
    async fn watch(&mut self) {
        let unwell = if self.field.degrades() { Status::Degraded } else { Status::Failing };
        let check = self.fields.steps[self.id].check;
        let mut checks = check.map(|check| (check, self.fields.reporter.checks.join()));
        loop {
            let round = async {
                let (check, rounds) = checks.as_mut()?;
                Some((*check, rounds.recv().await?))
            };
            tokio::select! {
                biased;
                (action, problem) = AcquireTask::failure(&mut self.attempt.task) => {
                    // No check can vouch for a field whose helper is gone.
                    checks = None;
                    self.set(unwell);
                    self.attempt.reporter.report(action, problem);
                }
                Some((check, _round)) = round => {
                    self.check(check, unwell).await;
                    // A round that began meanwhile shares this result.
                    checks.iter_mut().for_each(|(_, rounds)| drop(rounds.try_recv()));
                }
            }
        }
    }

    async fn check(&mut self, check: Code, unwell: Status) {
        let (began, reporter) = (Instant::now(), &self.fields.reporter);
        let limit =
            Limit::new(self.options.check_timeout.unwrap_or(CHECK_TIMEOUT), RAISE_CHECK_TIMEOUT);
        let result = self.attempt.evaluate(check, Action::Check, &limit).await;
        reporter.step(self.id, Action::Check, began.elapsed(), result.is_ok());
        let was_up = reporter.status(self.id) == Status::Up;
        self.set(if result.is_ok() { Status::Up } else { unwell });
        if let Some(problem) = result.err().filter(|_| was_up) {
            reporter.setback(self.id, Action::Check, problem, &format!("now {unwell}"));
        }
    }

    pub(super) fn set(&self, status: Status) {
        self.fields.reporter.set_status(self.id, status);
    }
}
