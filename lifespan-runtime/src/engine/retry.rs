//! Acquiring a field: one attempt after another, until one succeeds or `retry` is spent.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::attempt::{Attempt, Failed};
use super::life::Life;
use super::limit::Limit;
use crate::base::time::RAISE_TIMEOUT;
use crate::report::{Action, Event};
use crate::step::{Code, Retry, Value};

/// How the attempts ended.
pub(super) enum Acquired {
    /// With the value of a mount, which is for the engine and not for a cell.
    Yes(Option<Value>),
    /// The last attempt failed, and has not been discarded.
    No(Failed),
    /// The stop came between two attempts.
    Stopped,
}

impl Life<'_> {
    pub(super) async fn acquire_with_retries(&mut self, code: Code) -> Acquired {
        let (retry, reporter) = (self.retry(), &self.fields.reporter);
        let mut delays = retry.delays().take(retry.times as usize);
        loop {
            let (action, problem) = match self.try_once(code).await {
                Ok(given) => return Acquired::Yes(given),
                Err(failed) => failed,
            };
            let Some(delay) = delays.next() else { return Acquired::No((action, problem)) };
            let failure = &reporter.failure(Some(self.id), action, problem);
            reporter.emit(Event::Retry { failure, delay });
            if !self.discard_and_wait(delay).await {
                return Acquired::Stopped;
            }
        }
    }

    pub(super) async fn try_once(&mut self, code: Code) -> Result<Option<Value>, Failed> {
        self.discarded.check_room().map_err(|problem| (Action::Acquire, problem))?;
        let limit = match self.options.timeout {
            Some(timeout) => Limit::new(timeout, RAISE_TIMEOUT),
            None => Limit::of_a_step(self.fields),
        };
        let (began, reporter) = (Instant::now(), self.attempt.reporter.clone());
        let acquire = self.attempt.acquire(code, &limit, self.options.check_timeout);
        self.engine.turns.owe(self.id, reporter.steps().release.is_some());
        let result = reporter.watch(Action::Acquire, acquire).await;
        self.engine.turns.owe(self.id, self.attempt.has_teardown(None));
        self.fields.reporter.step(self.id, Action::Acquire, began.elapsed(), result.is_ok());
        result
    }

    /// Replaces the failed attempt with a fresh one. Returns `false` if the stop began meanwhile.
    pub(super) async fn discard_and_wait(&mut self, delay: Duration) -> bool {
        let control = &self.fields.reporter.control;
        self.attempt.abandon();
        let wait = async {
            let failed = std::mem::replace(&mut self.attempt, Attempt::new(self.fields, self.id));
            let limit = self.unhurried_limit();
            self.discarded.add(failed, limit).await;
            self.engine.turns.owe(self.id, false);
            if !delay.is_zero() {
                sleep(delay).await;
            }
        };
        control.stopping.run_until_cancelled(wait).await;
        !control.is_stopping()
    }

    pub(super) fn retry(&self) -> Retry {
        self.options.retry.unwrap_or(Retry::times(0))
    }
}
