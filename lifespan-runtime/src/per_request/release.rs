//! The end of a request: its values are released, and a failed commit turns a success into a 500.

use std::thread;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::Outcome;
use super::value::RequestValue;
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
pub(super) struct Used {
    pub(super) values: Vec<RequestValue>,
    /// Each spawns the work of one `Handle::spawn_after`.
    pub(super) after_success: Vec<Box<dyn FnOnce() + Send>>,
}

impl Used {
    /// Releases the values, and gives the response that the client should get.
    pub(super) async fn answer<R: ScopedResponse>(
        mut self,
        mut handled: thread::Result<R>,
    ) -> thread::Result<R> {
        let held = self.take_held();
        if !held.is_empty() {
            handled = handled.map(R::into_failure);
        }
        let outcome = handled.as_ref().map_or(Outcome::Panicked, R::outcome);
        let Some(released) = self.release(held, outcome) else { return handled };
        if !outcome.is_success() {
            let _ = timeout(ERROR_WAIT, released).await;
        } else if !released.await.unwrap_or(false) {
            handled = handled.map(R::into_failure);
        }
        handled
    }

    /// For a request that was dropped.
    pub(super) fn cancel(mut self) {
        let held = self.take_held();
        self.release(held, Outcome::Cancelled);
    }

    fn take_held(&mut self) -> Vec<RequestValue> {
        let held: Vec<_> = self.values.extract_if(.., |value| value.is_held()).collect();
        for value in &held {
            value.log(Action::Release, Problem::error("was still held when its request was over"));
        }
        held
    }

    /// Releases in reverse declaration order, in a task that gives whether every release succeeded.
    ///
    /// A value that may not be free for a long time is released by itself, and holds up neither the
    /// others nor the response: one that is held, one that is still being acquired, and a `shared`
    /// one that either of those mentions.
    fn release(self, held: Vec<RequestValue>, mut outcome: Outcome) -> Option<JoinHandle<bool>> {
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

        // In the task, so that a client that leaves during the commit does not lose the work.
        let spawn_work = move |outcome: Outcome| {
            after_success.into_iter().filter(|_| outcome.is_success()).for_each(|spawn| spawn());
        };
        let Some(first) = free.last().cloned() else {
            spawn_work(outcome);
            return None;
        };
        Some(first.spawn(async move {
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
        }))
    }
}

fn release_alone(value: RequestValue, outcome: Outcome) {
    value.clone().spawn(async move { value.finish(outcome).await });
}

/// Releases what an acquire gives after its request is over, if it gives anything.
fn abandon(value: RequestValue, outcome: Outcome) {
    value.abandon();
    value.clone().spawn_without_value(async move {
        value.acquired().await;
        if value.try_lend().is_ok() {
            release_alone(value, outcome);
        } else {
            value.finish(outcome).await;
        }
    });
}
