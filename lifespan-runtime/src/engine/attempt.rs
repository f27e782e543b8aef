//! One attempt to bring a field up. [`release`](super::release) takes down what it leaves.
//!
//! All progress is kept in the struct, so each method may be cancelled at any point, and
//! [`Attempt::settle`] and [`Attempt::release`] will still unwind exactly what happened.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::task::coop::unconstrained;

use super::acquire_task::{AcquireEvent, AcquireTask};
use super::field_reporter::FieldReporter;
use super::limit::Limit;
use super::step_task::StepTask;
use crate::base::sync::Mutex;
use crate::base::time::RAISE_CHECK_TIMEOUT;
use crate::plan::Role;
use crate::report::{Action, FailureKind, FieldId, Problem};
use crate::step::{
    Called, Cell, Code, Deps, Fields, Options, Overlay, ProviderSlot, Value, drop_caught, unbox,
};

pub(super) type Failed = (Action, Problem);

/// The failure for a helper's end. `ended` is `None` if the helper returned without an error.
fn helper_failure(ended: Option<Problem>) -> Failed {
    (Action::Helper, ended.unwrap_or_else(AcquireTask::returned_early))
}

/// The cells that a value was built from, if any of them can be replaced. Holding them keeps them
/// from being released before that value, and its `check` and its `release` see them. A `set` is
/// seen by all clones.
#[derive(Clone, Default)]
pub(super) struct BuiltFrom(Option<Arc<Mutex<Option<Deps>>>>);

impl BuiltFrom {
    pub(super) fn new(deps: Option<Deps>) -> Self {
        Self(deps.map(|deps| Arc::new(Mutex::new(Some(deps)))))
    }

    pub(super) fn get(&self) -> Option<Deps> {
        self.0.as_ref()?.lock().clone()
    }

    pub(super) fn set(&self, deps: Option<Deps>) {
        let _old = self.0.as_ref().map(|place| std::mem::replace(&mut *place.lock(), deps));
    }
}

pub(super) struct Attempt {
    /// The value, until it is published and again once it is reclaimed.
    pub(super) cell: Option<Arc<dyn Cell>>,
    /// Whether the field's release is still to be run.
    pub(super) owes_release: bool,
    /// Whether `cx` was given something that is still to be unwound.
    pub(super) has_attachments: bool,
    pub(super) task: Option<AcquireTask>,
    pub(super) built_from: BuiltFrom,
    pub(super) provider: ProviderSlot,
    /// The field's options, if they were evaluated again for this attempt. They replace the field's
    /// when its value is published.
    pub(super) revised_options: Option<Options>,
    acquiring: bool,
    helper_returned: bool,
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
            built_from: BuiltFrom::default(),
            provider: ProviderSlot::default(),
            revised_options: None,
            acquiring: false,
            helper_returned: false,
            step: None,
            reporter: FieldReporter { fields: fields.clone(), id, discarded: false },
        }
    }

    /// A struct, built from the current cells of its fields, or those of `staged`.
    pub(super) fn assembled(fields: &Arc<Fields>, id: FieldId, staged: &Overlay) -> Self {
        let (steps, mut attempt) = (&fields.steps[id], Self::new(fields, id));
        let assemble = steps.assemble.expect("it holds a struct");
        attempt.cell.insert((steps.cell)()).fill(assemble(&fields.lasting_mentions(id, staged)));
        attempt.built_from =
            BuiltFrom::new(fields.plan[id].replaceable.then(|| fields.needs_with(id, staged)));
        attempt
    }

    /// What its `check` and its `release` see.
    pub(super) fn lasting_mentions(&self) -> Deps {
        let FieldReporter { fields, id, .. } = &self.reporter;
        let deps = self.built_from.get().unwrap_or_else(|| fields.lasting_mentions(*id, &[]));
        deps.with_provider(&self.provider)
    }

    pub(super) fn options(&self) -> Options {
        let FieldReporter { fields, id, .. } = &self.reporter;
        self.revised_options.clone().unwrap_or_else(|| fields.options(*id))
    }

    /// Evaluates `retry` and the timeouts again, if they may mention a value that has changed.
    pub(super) async fn revise_options(&mut self, staged: &Overlay) -> Result<(), Failed> {
        let FieldReporter { fields, id, .. } = self.reporter.clone();
        // The same code evaluates `when`, which may mention a value that has since been taken.
        let mentions_taken = fields.plan[id].mentions.iter().any(|it| fields.plan[*it].taken);
        let code = fields.steps[id].options;
        let Some(code) = code.filter(|_| fields.mentions_replaceable(id) && !mentions_taken) else {
            return Ok(());
        };
        let (action, deps) = (Action::Configure, fields.mentions(id, staged));
        self.step = Some(StepTask::spawn(code, action, deps, fields.span(id, action)));
        let evaluated = StepTask::finish_within(&mut self.step, &Limit::of_a_step(&fields)).await;
        let options = evaluated.map_err(|problem| (action, problem))?.map(unbox::<Options>);
        // Only the first `when` counts, and after one that is false no other key is evaluated.
        self.revised_options = options.filter(|options| !options.off);
        Ok(())
    }

    /// Runs `options` or `check`.
    pub(super) async fn evaluate(&mut self, code: Code, action: Action, limit: &Limit) -> Called {
        self.begin_step(code, action);
        StepTask::finish_within(&mut self.step, limit).await
    }

    /// If the previous step is still blocking its thread, it is awaited again and no new one
    /// begins. Otherwise each probe of a stuck check would add a thread.
    fn begin_step(&mut self, code: Code, action: Action) {
        let FieldReporter { fields, id, .. } = &self.reporter;
        if self.step.as_ref().is_none_or(StepTask::is_finished) {
            let deps = match action {
                Action::Check => self
                    .lasting_mentions()
                    .with_cell(self.cell.clone().or_else(|| fields.store.get(*id))),
                _ => fields.mentions(*id, &[]),
            };
            self.step = Some(StepTask::spawn(code, action, deps, fields.span(*id, action)));
        }
    }

    /// Acquires and checks. The value stays private to the attempt until the caller publishes it.
    pub(super) async fn acquire(
        &mut self,
        code: Code,
        staged: &Overlay,
        limit: &Limit,
    ) -> Result<Option<Value>, Failed> {
        let FieldReporter { fields, id, .. } = self.reporter.clone();
        // A hook builds nothing, so its `on_shutdown` sees the values that are current then.
        if fields.mentions_replaceable(id) && !matches!(fields.plan[id].role, Role::Hook) {
            self.built_from = BuiltFrom::new(Some(fields.lasting_mentions(id, staged)));
        }
        let deps = fields.mentions(id, staged).with_provider(&self.provider);
        self.task = Some(AcquireTask::spawn(&fields, id, code, deps));
        self.acquiring = true;
        let given =
            limit.bound(self.acquired()).await.map_err(|problem| (Action::Acquire, problem))??;
        if self.helper_returned {
            return Err(helper_failure(None));
        }

        if let Some(check) = fields.steps[id].check {
            self.begin_step(check, Action::Check);
            let own = self.options().check_timeout.map(|it| Limit::new(it, RAISE_CHECK_TIMEOUT));
            let limit = &limit.clone().or_sooner(own);
            tokio::select! {
                biased;
                ended = AcquireTask::helper_ended(&mut self.task) => return Err(helper_failure(ended)),
                checked = StepTask::finish_within(&mut self.step, limit) => {
                    checked.map_err(|problem| (Action::Check, problem))?;
                }
            }
        }
        Ok(given)
    }

    /// Fails if a helper has ended since the value was acquired.
    pub(super) fn check_helpers(&mut self) -> Result<(), Failed> {
        let ended = unconstrained(AcquireTask::helper_ended(&mut self.task)).now_or_never();
        ended.map_or(Ok(()), |ended| Err(helper_failure(ended)))
    }

    /// Waits for the end of the acquire, and puts its value into `self.cell`. A mount's value is
    /// the child's `Given`, which is returned instead.
    async fn acquired(&mut self) -> Result<Option<Value>, Failed> {
        let Some(task) = &mut self.task else { return Ok(None) };
        let settled = loop {
            match task.events.recv().await {
                Some(AcquireEvent::Failed(action, problem)) => return Err((action, problem)),
                // Only noted for now. A failing acquire drops what its helpers serve, which makes
                // them return, and then the acquire's error is the one to report.
                Some(AcquireEvent::Returned) => self.helper_returned = true,
                Some(AcquireEvent::Settled { result, has_attachments }) => {
                    self.has_attachments = has_attachments;
                    break result;
                }
                None => break Err(Problem::cancelled()),
            }
        };
        self.acquiring = false;
        let value = settled.map_err(|problem| (Action::Acquire, problem))?;
        self.owes_release = true;
        let cell = self.cell.insert((self.reporter.steps().cell)());
        if matches!(self.reporter.field().role, Role::Mount { .. }) {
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
            match self.acquired().await {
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
