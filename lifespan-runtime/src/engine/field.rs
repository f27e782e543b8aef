//! The life of one node, up to its turn to be released: start, retry, recover, answer checks.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Engine;
use super::attempt::{Attempt, Failed};
use super::budget::Limit;
use super::discarded::Discarded;
use super::host::Host;
use super::unwind::Kept;
use crate::error::Fault;
use crate::journal::{log, log_setback, log_step};
use crate::plan::{Code, Node, NodeId, Options, Role, Value, unbox};
use crate::run::Run;
use crate::settings::{RAISE_CHECK_TIMEOUT, RAISE_STEP_TIMEOUT, RAISE_TIMEOUT};
use crate::timeline::Lap;
use crate::{Action, Retry, Status, Task};

/// The bound on a check for readiness that has no `check_timeout`.
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Field<'e> {
    pub(super) engine: &'e Engine,
    pub(super) run: &'e Arc<Run>,
    pub(super) id: NodeId,
    pub(super) node: &'e Node,
    pub(super) options: Options,
    pub(super) attempt: Attempt,
    pub(super) discarded: Discarded,
}

/// How a node's start ended, and so what there is to do until its release.
enum Started {
    /// It failed, or the stop came between two attempts.
    No,
    Idle,
    Acquired,
    Degraded(Code),
}

pub(super) async fn live(engine: &Engine, id: NodeId) -> Option<Box<Kept<'_>>> {
    let run = &engine.run;
    let mut field = Field {
        engine,
        run,
        id,
        node: &run.plan[id],
        options: Options::default(),
        attempt: Attempt::new(run, id),
        discarded: Discarded::default(),
    };
    let up = async {
        engine.turns.to_start(id).await;
        if !run.control.is_stopping() {
            // Boxed, so that the many nodes which only wait stay small.
            Box::pin(field.start_and_keep_up()).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = engine.turns.to_release(id) => {}
        () = up => {}
    }
    Box::pin(field.unwind()).await
}

impl Field<'_> {
    async fn start_and_keep_up(&mut self) {
        let turns = &self.engine.turns;
        turns.begin_start();
        let timing = self.run.observers.stopwatch.time(Lap::Start, self.id);
        let started = self.start().await.unwrap_or_else(|(action, fault)| {
            self.attempt.abandon();
            self.set(Status::Failing);
            self.run.fail(Some(self.id), action, fault);
            Started::No
        });
        drop(timing);
        turns.end_start(self.id, !matches!(started, Started::No));
        match started {
            Started::No | Started::Idle => {}
            Started::Acquired => self.watch().await,
            Started::Degraded(code) => self.recover(code).await,
        }
    }

    async fn start(&mut self) -> Result<Started, Failed> {
        if !self.engine.scopes.is_open(self.node.scope) {
            return Ok(self.stand(None, Status::Off));
        }
        if self.run.store.get(self.id).is_some() {
            self.refuse_injected_fault("replaces it")?;
            self.set(Status::Up);
            return Ok(Started::Idle);
        }
        let is_task = matches!(self.node.role, Role::Task);
        self.options.off = is_task && self.engine.scopes.without_tasks(self.node.scope);
        if self.options.off {
            self.refuse_injected_fault("is `without_tasks`")?;
        } else {
            self.configure().await.map_err(|fault| (Action::Configure, fault))?;
        }

        Ok(match (self.node.role, self.node.step.start) {
            (Role::Task, _) => {
                let task = Task { finished: tokio_util::sync::CancellationToken::new() };
                let status = if self.options.off { Status::Off } else { Status::Pending };
                self.stand(Some(Box::new(task)), status)
            }
            _ if self.options.off => self.stand(None, Status::Off),
            (Role::State { assemble, .. }, _) => {
                let state = assemble(&self.run.lasting_mentions(self.id));
                self.stand(Some(state), Status::Up)
            }
            (Role::PerRequest, _) => self.stand(Some(Box::new(())), Status::Up),
            (_, Some(code)) => self.acquire(code).await?,
            (_, None) => {
                self.attempt.owes_release = self.node.is_lone_shutdown_hook();
                self.engine.turns.owe(self.id, self.attempt.owes_release);
                self.stand(None, Status::Up)
            }
        })
    }

    /// For a step that a builder leaves out. What a child's builder does is not known until now.
    fn refuse_injected_fault(&self, builder_does: &str) -> Result<(), Failed> {
        if !self.node.injected {
            return Ok(());
        }
        let path = &self.node.path;
        let why = self.run.lost_fault.get_or_init(|| {
            format!("the fault in `{path}` cannot happen: its struct's builder {builder_does}")
        });
        Err((Action::Configure, Fault::error(why.as_str())))
    }

    /// Puts up a node that needs none of the user's code.
    fn stand(&self, value: Option<Value>, status: Status) -> Started {
        let cell = (self.node.step.cell)();
        value.into_iter().for_each(|value| cell.fill(value));
        self.run.store.put(self.id, cell);
        self.set(status);
        Started::Idle
    }

    async fn configure(&mut self) -> Result<(), Fault> {
        if let Some(code) = self.node.step.options {
            let options =
                self.attempt.evaluate(code, Action::Configure, &self.step_limit()).await?;
            self.options = options.map(unbox).unwrap_or_default();
            super::tasks::validate(&self.options)?;
        }
        self.run.options[self.id].get_or_init(|| self.options.clone());
        Ok(())
    }

    async fn acquire(&mut self, code: Code) -> Result<Started, Failed> {
        self.set(Status::Starting);
        let retry = self.retry();
        let mut delays = retry.delays().take(retry.times as usize);
        loop {
            let Err((action, fault)) = self.try_once(code).await else {
                return Ok(Started::Acquired);
            };
            let delay = delays.next();
            let next = match delay {
                Some(delay) => format!("retrying in {delay:.1?}"),
                None if self.node.step.recovers => "going on without it".to_owned(),
                None => return Err((action, fault)),
            };
            log_setback(&self.run.failure(Some(self.id), action, fault), &next);
            if !self.discard_and_wait(delay.unwrap_or_default()).await {
                return Ok(Started::No);
            }
            if delay.is_none() {
                self.stand(None, Status::Degraded);
                return Ok(Started::Degraded(code));
            }
        }
    }

    async fn try_once(&mut self, code: Code) -> Result<(), Failed> {
        let began = Instant::now();
        let limit = match self.options.timeout {
            Some(timeout) => Limit::new(timeout, RAISE_TIMEOUT),
            None => self.step_limit(),
        };
        self.discarded.check_room().map_err(|fault| (Action::Acquire, fault))?;
        let reporter = self.attempt.reporter.clone();
        let acquire = self.attempt.acquire(code, &limit, self.options.check_timeout);
        self.engine.turns.owe(self.id, self.node.step.release.is_some());
        let given = reporter.watch("acquiring", acquire).await;
        self.engine.turns.owe(self.id, self.attempt.has_teardown(None));
        let given = given?;
        if let (Role::Mount { child }, Some(given)) = (self.node.role, given) {
            self.engine.scopes.open(self.run, child, unbox(given));
        } else {
            log_step(&self.node.path, "acquired", began.elapsed());
        }
        self.publish();
        self.set(Status::Up);
        Ok(())
    }

    /// Makes the attempt's value reachable: in its own cell, or in the empty one that others hold.
    fn publish(&mut self) {
        let Some(mut cell) = self.attempt.cell.take() else { return };
        match self.run.store.get(self.id) {
            None => self.run.store.put(self.id, cell),
            Some(shared) => {
                let value = Arc::get_mut(&mut cell).and_then(|cell| cell.take());
                value.into_iter().for_each(|value| shared.fill(value));
            }
        }
    }

    /// Replaces the failed attempt with a fresh one. Returns `false` if the stop began meanwhile.
    async fn discard_and_wait(&mut self, delay: Duration) -> bool {
        let run = self.run;
        self.attempt.abandon();
        let wait = async {
            let failed = std::mem::replace(&mut self.attempt, Attempt::new(run, self.id));
            let limit = self.unhurried_limit();
            self.discarded.add(failed, limit).await;
            self.engine.turns.owe(self.id, false);
            if !delay.is_zero() {
                sleep(delay).await;
            }
        };
        run.control.stopping.run_until_cancelled(wait).await;
        !run.control.is_stopping()
    }

    async fn recover(&mut self, code: Code) {
        let stopping = &self.run.control.stopping;
        for delay in self.retry().delays() {
            if !self.discard_and_wait(delay).await {
                return;
            }
            match stopping.run_until_cancelled(self.try_once(code)).await {
                Some(Ok(())) => return self.watch().await,
                Some(Err((action, fault))) => {
                    log_setback(&self.run.failure(Some(self.id), action, fault), "still degraded");
                }
                None => return self.attempt.abandon(),
            }
        }
    }

    /// Answers rounds of checks, and hears of failed helpers.
    async fn watch(&mut self) {
        let unwell = if self.node.step.recovers { Status::Degraded } else { Status::Failing };
        let mut checks = self.node.step.check.map(|check| (check, self.run.board.rounds()));
        loop {
            let round = async {
                let (check, rounds) = checks.as_mut()?;
                Some((*check, rounds.recv().await?))
            };
            tokio::select! {
                biased;
                (action, fault) = Host::failure(&mut self.attempt.host) => {
                    // No check can vouch for a field whose helper is gone.
                    checks = None;
                    self.set(unwell);
                    self.attempt.reporter.report(action, fault);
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
        let limit =
            Limit::new(self.options.check_timeout.unwrap_or(CHECK_TIMEOUT), RAISE_CHECK_TIMEOUT);
        let result = self.attempt.evaluate(check, Action::Check, &limit).await;
        let before = self.set(if result.is_ok() { Status::Up } else { unwell });
        match result {
            Err(fault) if before == Status::Up => {
                let failure = self.run.failure(Some(self.id), Action::Check, fault);
                log_setback(&failure, &format!("now {unwell}"));
            }
            Ok(_) if before != Status::Up => log!(info, field = self.node.path, "up again"),
            _ => {}
        }
    }

    fn retry(&self) -> Retry {
        self.options.retry.unwrap_or(Retry::times(0))
    }

    pub(super) fn step_limit(&self) -> Limit {
        Limit::new(self.run.settings.step_timeout(), RAISE_STEP_TIMEOUT)
    }

    pub(super) fn set(&self, status: Status) -> Status {
        self.run.board.set(self.id, status)
    }
}
