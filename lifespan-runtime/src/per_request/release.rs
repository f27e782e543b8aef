//! The end of a request: its values are released, and a failed commit turns a success into a 500.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio::time::timeout;

use super::Outcome;
use super::value::RequestValue;
use super::work::Work;
use crate::report::{Action, Problem};

/// How long a response that is no success waits for its releases. An ordinary rollback is over by
/// then, so a client that tries again at once does not meet its own locks.
const ERROR_WAIT: Duration = Duration::from_millis(250);

/// A framework's response, as far as releases are concerned.
pub trait ScopedResponse {
    /// What the releases are told.
    fn outcome(&self) -> Outcome;
    /// The same kind of response, saying "internal error", with the headers that still apply.
    fn into_failure(self) -> Self;
}

/// What a request leaves to be done when it is over.
#[derive(Default)]
pub(crate) struct Used {
    pub(super) values: Vec<Arc<RequestValue>>,
    /// Each spawns the work of one `Handle::spawn_after`.
    pub(super) after_success: Vec<Box<dyn FnOnce() + Send>>,
}

impl Used {
    /// Releases the values, and gives the response that the client should get. A panic of the
    /// handler goes on afterwards.
    pub(crate) async fn answer<R: ScopedResponse>(mut self, mut handled: thread::Result<R>) -> R {
        let held = self.take_held();
        if !held.is_empty() {
            handled = handled.map(R::into_failure);
        }
        let outcome = handled.as_ref().map_or(Outcome::Panicked, R::outcome);
        if let Some(released) = self.release(held, outcome).map(Work::run) {
            if !outcome.is_success() {
                let _ = timeout(ERROR_WAIT, released).await;
            } else if !released.await {
                handled = handled.map(R::into_failure);
            }
        }
        handled.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// For a request that was dropped.
    pub(super) fn cancel(mut self) {
        let held = self.take_held();
        self.release(held, Outcome::Cancelled).into_iter().for_each(Work::detach);
    }

    fn take_held(&mut self) -> Vec<Arc<RequestValue>> {
        let held: Vec<_> = self.values.extract_if(.., |value| value.is_held()).collect();
        for value in &held {
            value.log(Action::Release, Problem::error("was still held when its request was over"));
        }
        held
    }

    /// Releases in reverse declaration order. The work gives whether every release succeeded.
    ///
    /// A value that may not be free for a long time is released by itself, and holds up neither the
    /// others nor the response: one that is held, one that is still being acquired, and a `shared`
    /// one that either of those mentions.
    fn release(self, held: Vec<Arc<RequestValue>>, mut outcome: Outcome) -> Option<Work> {
        let Self { mut values, after_success } = self;
        values.sort_by_key(|value| value.field);
        held.iter().for_each(|value| release_alone(value.clone(), Outcome::Cancelled));
        let (mut alone, mut free) = (held, Vec::new());
        for value in values.into_iter().rev() {
            if value.is_acquiring() {
                let unused = if outcome.is_success() { Outcome::Cancelled } else { outcome };
                abandon(value.clone(), unused);
            } else if alone.iter().any(|other| other.mentions(&value)) {
                release_alone(value.clone(), outcome);
            } else {
                free.push(value);
                continue;
            }
            alone.push(value);
        }

        // Part of the releases' work, so that a client that leaves during the commit does not lose the work.
        let spawn_work = move |outcome: Outcome| {
            after_success.into_iter().filter(|_| outcome.is_success()).for_each(|spawn| spawn());
        };
        let Some(first) = free.last().cloned() else {
            spawn_work(outcome);
            return None;
        };
        Some(first.work(Box::pin(async move {
            let mut released = true;
            for value in free {
                if !value.finish(outcome).await {
                    released = false;
                    // The client is about to get an error, so the rest must not commit.
                    outcome = if outcome.is_success() { Outcome::Status(500) } else { outcome };
                }
            }
            spawn_work(outcome);
            released
        })))
    }
}

fn release_alone(value: Arc<RequestValue>, outcome: Outcome) {
    value.clone().work(Box::pin(async move { value.finish(outcome).await })).detach();
}

/// Releases what an acquire gives after its request is over, if it gives anything.
fn abandon(value: Arc<RequestValue>, outcome: Outcome) {
    value.abandon();
    let work = value.clone().work(Box::pin(async move {
        value.acquired().await;
        if value.try_lend().is_ok() {
            release_alone(value, outcome);
        } else {
            value.finish(outcome).await;
        }
        true
    }));
    work.without_value().detach();
}
