//! Reports what happens to one attempt: as a failure of the run or, if that survives it, a setback.

use std::sync::Arc;

use tokio::time::{Instant, timeout};

use crate::base::time::SLOW;
use crate::plan::Field;
use crate::report::{Action, Event, FieldId, Problem};
use crate::step::{Fields, Steps};

#[derive(Clone)]
pub(super) struct FieldReporter {
    pub(super) fields: Arc<Fields>,
    pub(super) id: FieldId,
    /// The service has gone on without this attempt, so its failures fail nothing.
    pub(super) discarded: bool,
}

impl FieldReporter {
    pub(super) fn field(&self) -> &Field {
        &self.fields.plan[self.id]
    }

    pub(super) fn steps(&self) -> &Steps {
        &self.fields.steps[self.id]
    }

    pub(super) fn report(&self, action: Action, problem: Problem) {
        let heals = self.field().keys.on_error.is_some()
            && !matches!(action, Action::Release | Action::Defer);
        if self.discarded || heals {
            self.fields.reporter.setback(self.id, action, problem, "going on");
        } else {
            self.fields.reporter.fail(Some(self.id), action, problem);
        }
    }

    /// Reports `result` if it is a failure, as one of the release. Returns whether it was `Ok`.
    pub(super) fn released(&self, result: Result<(), Problem>) -> bool {
        result.map_err(|problem| self.report(Action::Release, problem)).is_ok()
    }

    /// Awaits `step`, and reports it every few seconds if it is slow.
    pub(super) async fn watch<T>(&self, action: Action, step: impl Future<Output = T>) -> T {
        let (began, mut step) = (Instant::now(), std::pin::pin!(step));
        loop {
            if let Ok(output) = timeout(SLOW, &mut step).await {
                return output;
            }
            let (field, elapsed) = (self.field().path.as_str(), began.elapsed());
            self.fields.reporter.emit(Event::SlowStep { field, action, elapsed });
        }
    }
}
