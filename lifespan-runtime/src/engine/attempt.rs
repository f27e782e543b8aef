//! One attempt to bring a field up. [`release`](super::release) takes down what it leaves.
//!
//! All progress is kept in the struct, so each method may be cancelled at any point, and
//! [`Attempt::settle`] and [`Attempt::release`] will still unwind exactly what happened.

use std::sync::Arc;
use std::time::Duration;

use super::acquire_task::{AcquireTask, News};
use super::field_reporter::FieldReporter;
use super::limit::Limit;
use super::step_task::StepTask;
use crate::base::time::RAISE_CHECK_TIMEOUT;
use crate::plan::Role;
use crate::report::{Action, FailureKind, FieldId, Problem};
use crate::step::{Called, Cell, Code, Fields, ProviderSlot, Value, drop_caught};

pub(super) type Failed = (Action, Problem);

pub(super) struct Attempt {
    /// The value, until it is published and again once it is reclaimed.
    pub(super) cell: Option<Arc<dyn Cell>>,
    /// Whether the field's release is still to be fields.
    pub(super) owes_release: bool,
    /// Whether `cx` was given something that is still to be unwound.
    pub(super) has_attachments: bool,
    pub(super) task: Option<AcquireTask>,
    pub(super) provider: ProviderSlot,
    acquiring: bool,
    step: Option<StepTask>,
    pub(super) reporter: FieldReporter,
}

impl Attempt {
    pub(super) fn new(fields: &Arc<Fields>, id: FieldId) -> Self {
        Self {
            cell: None,
            owes_release: false,
            has_attachments: false,
            task: None,
            provider: ProviderSlot::default(),
            acquiring: false,
            step: None,
            reporter: FieldReporter { fields: fields.clone(), id, discarded: false },
        }
    }

    /// Runs `options` or `check`.
    pub(super) async fn evaluate(&mut self, code: Code, action: Action, limit: &Limit) -> Called {
        self.begin_step(code, action);
        StepTask::finish_within(&mut self.step, limit).await
    }

    /// A previous one that is still blocking its thread stays instead, so that threads do not pile up.
    fn begin_step(&mut self, code: Code, action: Action) {
        let FieldReporter { fields, id, .. } = &self.reporter;
        if self.step.as_ref().is_none_or(StepTask::is_finished) {
            let deps = match action {
                Action::Check => fields
                    .mentions(*id)
                    .with_own(self.cell.clone().or_else(|| fields.store.get(*id))),
                _ => fields.mentions(*id),
            };
            self.step = Some(StepTask::spawn(
                code,
                action,
                deps.with_provider(&self.provider),
                fields.span(*id, action),
            ));
        }
    }

    /// Acquires and checks. The value stays private to the attempt until the caller publishes it.
    pub(super) async fn acquire(
        &mut self,
        code: Code,
        limit: &Limit,
        check_timeout: Option<Duration>,
    ) -> Result<Option<Value>, Failed> {
        let FieldReporter { fields, id, .. } = &self.reporter;
        self.task = Some(AcquireTask::spawn(fields, *id, code, self.provider.clone()));
        self.acquiring = true;
        let given = limit
            .bound(self.next_event())
            .await
            .map_err(|problem| (Action::Acquire, problem))??;

        if let Some(check) = self.reporter.steps().check {
            self.begin_step(check, Action::Check);
            let own = check_timeout.map(|timeout| Limit::new(timeout, RAISE_CHECK_TIMEOUT));
            let limit = &limit.clone().or_sooner(own);
            tokio::select! {
                biased;
                failed = AcquireTask::failure(&mut self.task) => return Err(failed),
                checked = StepTask::finish_within(&mut self.step, limit) => {
                    checked.map_err(|problem| (Action::Check, problem))?;
                }
            }
        }
        Ok(given)
    }

    /// Gives a mount's value, which is for the engine and not for a cell.
    async fn next_event(&mut self) -> Result<Option<Value>, Failed> {
        let Some(task) = &mut self.task else { return Ok(None) };
        let settled = match task.events.recv().await {
            Some(News::Failed(action, problem)) => return Err((action, problem)),
            Some(News::Settled { result, has_attachments }) => {
                self.has_attachments = has_attachments;
                result
            }
            None => Err(Problem::cancelled()),
        };
        self.acquiring = false;
        let value = settled.map_err(|problem| (Action::Acquire, problem))?;
        self.owes_release = true;
        let field = self.reporter.field();
        let cell = self.cell.insert((self.reporter.steps().cell)());
        if matches!(field.role, Role::Mount { .. }) {
            return Ok(value);
        }
        value.into_iter().for_each(|value| cell.fill(value));
        Ok(None)
    }

    pub(super) fn abandon(&mut self) {
        self.task.iter_mut().for_each(AcquireTask::abandon);
        self.step.iter().for_each(StepTask::cancel);
    }

    /// Cancels what is in progress, and waits for what cannot be cancelled. A value that arrives
    /// meanwhile is owed its release like any other.
    pub(super) async fn settle(&mut self) {
        self.abandon();
        while self.acquiring {
            match self.next_event().await {
                Ok(given) => _ = self.reporter.released(drop_caught(given)),
                Err((_, problem)) if problem.kind == FailureKind::Cancelled => {}
                Err((action, problem)) => self.reporter.report(action, problem),
            }
        }
        let Some(action) = self.in_progress() else { return };
        // A check of a value that is already published is for readiness, and fails nothing.
        if let Err(problem) = StepTask::finish(&mut self.step).await
            && problem.kind != FailureKind::Cancelled
            && (action != Action::Check || self.cell.is_some())
        {
            self.reporter.report(action, problem);
        }
    }

    /// What [`Self::settle`] is waiting for.
    pub(super) fn in_progress(&self) -> Option<Action> {
        self.acquiring.then_some(Action::Acquire).or(self.step.as_ref().map(|step| step.action))
    }
}
