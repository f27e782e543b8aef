//! One attempt to bring a field up. [`release`](super::release) takes down what it leaves.
//!
//! All progress is kept in the struct, so each method may be cancelled at any point, and
//! [`Attempt::settle`] and [`Attempt::release`] will still unwind exactly what happened.

use std::sync::Arc;
use std::time::Duration;

use super::budget::Limit;
use super::host::{Event, Host};
use super::job::Job;
use super::reporter::Reporter;
use crate::call::{Called, drop_caught};
use crate::error::Fault;
use crate::plan::{Code, NodeId, Role, Value};
use crate::run::Run;
use crate::settings::RAISE_CHECK_TIMEOUT;
use crate::state::Cell;
use crate::{Action, FailureKind};

pub(super) type Failed = (Action, Fault);

pub(super) struct Attempt {
    /// The value, until it is published and again once it is reclaimed.
    pub(super) cell: Option<Arc<dyn Cell>>,
    /// Whether the field's release is still to be run.
    pub(super) owes_release: bool,
    /// Whether `cx` was given something that is still to be unwound.
    pub(super) has_attachments: bool,
    pub(super) host: Option<Host>,
    acquiring: bool,
    job: Option<Job>,
    pub(super) reporter: Reporter,
}

impl Attempt {
    pub(super) fn new(run: &Arc<Run>, id: NodeId) -> Self {
        Self {
            cell: None,
            owes_release: false,
            has_attachments: false,
            host: None,
            acquiring: false,
            job: None,
            reporter: Reporter { run: run.clone(), id, discarded: false },
        }
    }

    /// Runs `options` or `check`.
    pub(super) async fn evaluate(&mut self, code: Code, action: Action, limit: &Limit) -> Called {
        self.begin_job(code, action);
        Job::finish_within(&mut self.job, limit).await
    }

    /// A previous one that is still blocking its thread stays instead, so that threads do not pile up.
    fn begin_job(&mut self, code: Code, action: Action) {
        let Reporter { run, id, .. } = &self.reporter;
        if self.job.as_ref().is_none_or(Job::is_finished) {
            let deps = match action {
                Action::Check => {
                    run.mentions(*id).with_own(self.cell.clone().or_else(|| run.store.get(*id)))
                }
                _ => run.mentions(*id),
            };
            self.job = Some(Job::spawn(code, action, deps, self.reporter.span(action)));
        }
    }

    /// Acquires and checks. The value stays private to the attempt until the caller publishes it.
    pub(super) async fn acquire(
        &mut self,
        code: Code,
        limit: &Limit,
        check_timeout: Option<Duration>,
    ) -> Result<Option<Value>, Failed> {
        let Reporter { run, id, .. } = &self.reporter;
        self.host = Some(Host::spawn(run, *id, code));
        self.acquiring = true;
        let given =
            limit.bound(self.next_event()).await.map_err(|fault| (Action::Acquire, fault))??;

        if let Some(check) = self.reporter.node().step.check {
            self.begin_job(check, Action::Check);
            let own = check_timeout.map(|timeout| Limit::new(timeout, RAISE_CHECK_TIMEOUT));
            let limit = &limit.clone().or_sooner(own);
            tokio::select! {
                biased;
                failed = Host::failure(&mut self.host) => return Err(failed),
                checked = Job::finish_within(&mut self.job, limit) => {
                    checked.map_err(|fault| (Action::Check, fault))?;
                }
            }
        }
        Ok(given)
    }

    /// Gives a mount's value, which is for the engine and not for a cell.
    async fn next_event(&mut self) -> Result<Option<Value>, Failed> {
        let Some(host) = &mut self.host else { return Ok(None) };
        let settled = match host.events.recv().await {
            Some(Event::Failed(action, fault)) => return Err((action, fault)),
            Some(Event::Settled { result, has_attachments }) => {
                self.has_attachments = has_attachments;
                result
            }
            None => Err(Fault::cancelled()),
        };
        self.acquiring = false;
        let value = settled.map_err(|fault| (Action::Acquire, fault))?;
        self.owes_release = true;
        let node = self.reporter.node();
        let cell = self.cell.insert((node.step.cell)());
        if matches!(node.role, Role::Mount { .. }) {
            return Ok(value);
        }
        value.into_iter().for_each(|value| cell.fill(value));
        Ok(None)
    }

    pub(super) fn abandon(&mut self) {
        self.host.iter_mut().for_each(Host::abandon);
        self.job.iter().for_each(Job::cancel);
    }

    /// Cancels what is in progress, and waits for what cannot be cancelled. A value that arrives
    /// meanwhile is owed its release like any other.
    pub(super) async fn settle(&mut self) {
        self.abandon();
        while self.acquiring {
            match self.next_event().await {
                Ok(given) => _ = self.reporter.released(drop_caught(given)),
                Err((_, fault)) if fault.kind == FailureKind::Cancelled => {}
                Err((action, fault)) => self.reporter.report(action, fault),
            }
        }
        let Some(action) = self.in_progress() else { return };
        // A check of a value that is already published is for readiness, and fails nothing.
        if let Err(fault) = Job::finish(&mut self.job).await
            && fault.kind != FailureKind::Cancelled
            && (action != Action::Check || self.cell.is_some())
        {
            self.reporter.report(action, fault);
        }
    }

    /// What [`Self::settle`] is waiting for.
    pub(super) fn in_progress(&self) -> Option<Action> {
        self.acquiring.then_some(Action::Acquire).or(self.job.as_ref().map(|job| job.action))
    }
}
