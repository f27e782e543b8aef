//! Acquiring a field: one attempt after another, until one succeeds or `retry` is spent.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Engine;
use super::attempt::{Attempt, Failed};
use super::limit::Limit;
use crate::base::time::RAISE_TIMEOUT;
use crate::report::{Action, Event};
use crate::step::{Code, Overlay, Value};

/// Used by the start, by a reload and by healing. It may be dropped at any point: whoever owns
/// `attempt` unwinds it.
pub(super) struct Acquisition<'a> {
    pub(super) engine: &'a Engine,
    pub(super) attempt: &'a mut Attempt,
    pub(super) code: Code,
    /// The new values of the same reload, which the field is built from.
    pub(super) staged: &'a Overlay,
}

/// How the attempts ended.
pub(super) enum Acquired {
    /// With the value of a mount, which is for the engine and not for a cell.
    Yes(Option<Value>),
    /// The last attempt failed, and has not been discarded.
    No(Failed),
    /// There is no further attempt, as when the stop came between two.
    Stopped,
}

impl Acquisition<'_> {
    pub(super) async fn with_retries(&mut self) -> Acquired {
        let (id, fields) = (self.attempt.reporter.id, &self.engine.fields);
        let retry = self.attempt.options().retry.unwrap_or_else(|| fields.retry(id));
        let mut delays = retry.delays().take(retry.times as usize);
        loop {
            let (action, problem) = match self.try_once().await {
                Ok(given) => return Acquired::Yes(given),
                Err(failed) => failed,
            };
            let Some(delay) = delays.next() else { return Acquired::No((action, problem)) };
            let failure = &fields.reporter.failure(Some(id), action, problem);
            fields.reporter.emit(Event::Retry { failure, delay });
            if !self.discard_and_wait(delay).await {
                return Acquired::Stopped;
            }
        }
    }

    pub(super) async fn try_once(&mut self) -> Result<Option<Value>, Failed> {
        let (reporter, fields) = (self.attempt.reporter.clone(), &self.engine.fields);
        let discarded = &self.engine.records[reporter.id].discarded;
        discarded.check_room().map_err(|problem| (Action::Acquire, problem))?;
        let limit = match self.attempt.options().timeout {
            Some(timeout) => Limit::new(timeout, RAISE_TIMEOUT),
            None => Limit::of_a_step(fields),
        };
        let (began, acquire) =
            (Instant::now(), self.attempt.acquire(self.code, self.staged, &limit));
        let result = reporter.watch(Action::Acquire, acquire).await;
        fields.reporter.step(reporter.id, Action::Acquire, began.elapsed(), result.is_ok());
        result
    }

    /// Replaces the failed attempt with a fresh one. Returns `false` if the stop began meanwhile.
    pub(super) async fn discard_and_wait(&mut self, delay: Duration) -> bool {
        let (id, fields) = (self.attempt.reporter.id, &self.engine.fields);
        self.attempt.abandon();
        let wait = async {
            let failed = std::mem::replace(self.attempt, Attempt::new(fields, id));
            self.attempt.revised_options.clone_from(&failed.revised_options);
            self.engine.discard(failed).unwound().await;
            if !delay.is_zero() {
                sleep(delay).await;
            }
        };
        fields.reporter.control.stopping.run_until_cancelled(wait).await;
        !fields.reporter.control.is_stopping()
    }
}
