//! The life of one field: its start here, and then its [`upkeep`](super::upkeep) until its turn to
//! [`unwind`](super::unwind).

use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::attempt::{Attempt, BuiltFrom, Failed};
use super::limit::Limit;
use super::record::{Record, ValueHealth};
use super::replace::Triggers;
use super::retry::{Acquired, Acquisition};
use super::unwind::Kept;
use crate::plan::{Field, OnChange, Role};
use crate::report::{Action, Event, FieldId, Problem, Status};
use crate::step::{Code, Fields, Options, Task, Value, unbox};

pub(super) struct Life<'e> {
    pub(super) engine: &'e Engine,
    pub(super) fields: &'e Arc<Fields>,
    pub(super) id: FieldId,
    pub(super) field: &'e Field,
    pub(super) record: &'e Record,
    /// The attempt in progress, and then the one whose value is published.
    pub(super) attempt: Attempt,
}

pub(super) async fn live(engine: &Engine, id: FieldId) -> Option<Box<Kept<'_>>> {
    let fields = &engine.fields;
    let mut life = Life {
        engine,
        fields,
        id,
        field: &fields.plan[id],
        record: &engine.records[id],
        attempt: Attempt::new(fields, id),
    };
    let mut triggers = Triggers::default();
    let up = async {
        let has_its_turn = engine.turns.to_start_or_skip(id).await;
        // Boxed, so that the many fields which only wait stay small.
        match has_its_turn {
            _ if fields.reporter.control.is_stopping() => {}
            true => Box::pin(life.start_and_keep_up(&mut triggers)).await,
            false => Box::pin(life.stand_empty(&mut triggers)).await,
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = engine.turns.to_release(id) => {}
        () = up => {}
    }
    triggers.end().await;
    Box::pin(life.unwind()).await
}

impl Life<'_> {
    async fn start_and_keep_up(&mut self, triggers: &mut Triggers) {
        let Self { engine, id, .. } = *self;
        engine.turns.begin_start();
        let is_up = self.start(triggers).await.unwrap_or_else(|(action, problem)| {
            self.attempt.abandon();
            if let Some(scope) = self.field.optional_in {
                engine.go_on_without(scope, id, (action, problem));
            } else {
                self.set(Status::Failing);
                self.fields.reporter.fail(Some(id), action, problem);
            }
            false
        });
        engine.turns.owe(id, self.attempt.has_teardown(None));
        engine.turns.end_start(id, is_up);
        if is_up {
            self.keep_up(triggers).await;
        }
    }

    /// Gives whether the field is up, which is `false` if the stop came between two attempts.
    async fn start(&mut self, triggers: &mut Triggers) -> Result<bool, Failed> {
        let Self { engine, fields, id, field, .. } = *self;
        if !engine.scopes.is_open(field.scope) {
            self.put_up(None, Status::Off);
            return Ok(true);
        }
        if fields.store.get(id).is_some() {
            if !matches!(field.role, Role::Input) {
                fields.reporter.emit(Event::Skipped { field: &field.path, replaced: true });
            }
            self.set(Status::Up);
            return Ok(true);
        }
        let (steps, is_task) = (&fields.steps[id], matches!(field.role, Role::Task));
        if steps.start.is_some() && !is_task {
            self.set(Status::Starting);
        }
        let is_off = if is_task && engine.scopes.without_tasks(field.scope) {
            fields.reporter.emit(Event::Skipped { field: &field.path, replaced: false });
            true
        } else {
            self.configure().await.map_err(|problem| (Action::Configure, problem))?
        };

        match (field.role, steps.start) {
            (Role::Task, _) => {
                let status = if is_off { Status::Off } else { Status::Pending };
                self.put_up(Some(Box::new(Task { finished: Default::default() })), status);
            }
            _ if is_off => self.put_up(None, Status::Off),
            (Role::PerRequest, _) => self.put_up(Some(Box::new(())), Status::Up),
            (Role::State { .. }, _) => {
                self.attempt = Attempt::assembled(fields, id, &[]);
                self.publish();
            }
            (_, Some(code)) => {
                triggers.begin(engine, id).await?;
                return self.acquire(code).await;
            }
            (_, None) => {
                self.attempt.owes_release = fields.is_lone_shutdown_hook(id);
                self.put_up(None, Status::Up);
            }
        }
        Ok(true)
    }

    /// Publishes a value, or an absence, that no acquire has made.
    pub(super) fn put_up(&self, value: Option<Value>, status: Status) {
        let cell = (self.fields.steps[self.id].cell)();
        value.into_iter().for_each(|value| cell.fill(value));
        self.fields.store.put(self.id, cell);
        self.set(status);
    }

    /// Evaluates `when` and the other settings. Gives whether the field is switched off.
    async fn configure(&mut self) -> Result<bool, Problem> {
        let mut options = Options::default();
        if let Some(code) = self.fields.steps[self.id].options {
            let fixed = self.fields.fixed_mentions(self.id);
            let limit = Limit::of_a_step(self.fields);
            let evaluated = self.attempt.evaluate(code, Action::Configure, &limit).await?;
            options = evaluated.map(unbox).unwrap_or_default();
            super::tasks::validate(&options, self.fields.steps[self.id].claim.is_some())?;
            let keeps = self.field.keys.on_change == Some(OnChange::Keep);
            self.record.state().built_from = BuiltFrom::new(keeps.then_some(fixed));
        }
        // `publish` clears this once a value has been built from all of the field's mentions.
        self.record.state().only_fixed = true;
        Ok(self.fields.options[self.id].get_or_init(|| options).off)
    }

    async fn acquire(&mut self, code: Code) -> Result<bool, Failed> {
        let Self { engine, fields, id, field, .. } = *self;
        engine.turns.owe(id, fields.steps[id].release.is_some());
        let mut acquisition = Acquisition { engine, attempt: &mut self.attempt, code, staged: &[] };
        let acquired = match (acquisition.with_retries().await, field.optional_in) {
            (Acquired::No(failed), Some(scope)) if !field.degrades() => {
                Box::pin(acquisition.in_the_background(scope, failed)).await
            }
            (acquired, _) => acquired,
        };
        match acquired {
            Acquired::Yes(given) => {
                if let (Role::Mount { child }, Some(given)) = (field.role, given) {
                    engine.scopes.open(fields, child, unbox(given));
                }
                self.publish();
            }
            Acquired::No((action, problem)) if field.degrades() => {
                fields.reporter.setback(
                    id,
                    action,
                    problem.retried_if(true),
                    "going on without it",
                );
                if !acquisition.discard_and_wait(Duration::ZERO).await {
                    return Ok(false);
                }
                self.record.state().may_be_replaced = true;
                engine.heal_later(id, ValueHealth::Lost);
                self.put_up(None, Status::Degraded);
            }
            Acquired::No(failed) => return Err(failed),
            Acquired::Stopped => return Ok(false),
        }
        Ok(true)
    }

    /// Makes the attempt's value reachable.
    fn publish(&mut self) {
        self.attempt.cell.take().into_iter().for_each(|cell| self.fields.store.put(self.id, cell));
        let mut record = self.record.state();
        record.may_be_replaced = true;
        if !matches!(self.field.role, Role::Hook) {
            (record.built_from, record.only_fixed) = (self.attempt.built_from.clone(), false);
        }
        drop(record);
        let is_absent =
            matches!(self.field.role, Role::Mount { child } if self.engine.is_absent(child));
        self.set(if is_absent { Status::Degraded } else { Status::Up });
    }

    pub(super) fn set(&self, status: Status) {
        self.fields.reporter.set_status(self.id, status);
    }
}
