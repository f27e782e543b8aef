//! One short expression, such as a check, in a task of its own.

use tokio::task::JoinHandle;
use tracing::{Instrument, Span};

use super::limit::Limit;
use crate::report::Action;
use crate::step::{Args, Called, Code, Deps, call};

/// Once it has finished, it no longer holds its mentions.
pub(super) struct StepTask {
    task: JoinHandle<Called>,
    blocking: bool,
    pub(super) action: Action,
}

impl StepTask {
    pub(super) fn spawn(code: Code, action: Action, deps: Deps, span: Span) -> Self {
        let task = tokio::spawn(call(code, deps, Args::default()).instrument(span));
        Self { task, blocking: matches!(code, Code::Blocking(_)), action }
    }

    /// A thread cannot be cancelled, so its task stays, to tell when it ends.
    pub(super) fn cancel(&self) {
        if !self.blocking {
            self.task.abort();
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.task.is_finished()
    }

    /// The same as [`Self::finish`], and cancels the step if it overruns.
    pub(super) async fn finish_within(slot: &mut Option<Self>, limit: &Limit) -> Called {
        let result = limit.bound(Self::finish(slot)).await;
        slot.iter().for_each(Self::cancel);
        result?
    }

    /// Waits for the step in `slot`, if any, and empties it. Cancel safe.
    pub(super) async fn finish(slot: &mut Option<Self>) -> Called {
        let Some(step) = slot else { return Ok(None) };
        let result = (&mut step.task).await;
        *slot = None;
        result?
    }
}
