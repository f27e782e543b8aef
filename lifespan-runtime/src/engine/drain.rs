//! The hooks' `on_drain`, which runs as readiness turns to 503, while servers still accept.

use tokio::time::{Instant, timeout};

use super::Engine;
use super::budget::{Budget, GRACE};
use super::limit::Limit;
use super::step_task::StepTask;
use crate::base::time::RAISE_STOP_TIMEOUT;
use crate::report::{Action, FieldId, Status};
use crate::step::Code;

impl Engine {
    /// Newest first, like releases.
    pub(super) async fn drain_hooks(&self, budget: &Budget) {
        let hook = |(id, _): (FieldId, _)| Some((id, self.fields.steps[id].drain?));
        let mut hooks: Vec<_> = self.fields.plan.iter().filter_map(hook).collect();
        // Asked anew each time, since a slow `on_startup` may succeed while other hooks drain.
        let is_owed = |(id, _): &(FieldId, Code)| {
            self.fields.reporter.status(*id) == Status::Up && !self.skips_hook(*id)
        };
        while let Some(newest) = hooks.iter().rposition(is_owed) {
            let (id, code) = hooks.remove(newest);
            let others_wait = hooks.iter().any(is_owed);
            let share = Limit::new(budget.for_one_drain_hook(others_wait), RAISE_STOP_TIMEOUT);
            let limit = share.or_sooner(Limit::release_timeout(&self.fields, id));
            self.drain(id, code, limit.anew(Some(self.fields.reporter.control.hurried.clone())))
                .await;
        }
    }

    async fn drain(&self, id: FieldId, code: Code, limit: Limit) {
        let (fields, began) = (&self.fields, Instant::now());
        let (deps, span) = (fields.lasting_mentions(id, &[]), fields.span(id, Action::Drain));
        let mut step = Some(StepTask::spawn(code, Action::Drain, deps, span));
        let result = StepTask::finish_within(&mut step, &limit).await;
        // One that was cancelled still holds its mentions until it has been dropped.
        let _ = timeout(GRACE, StepTask::finish(&mut step)).await;
        fields.reporter.step(id, Action::Drain, began.elapsed(), result.is_ok());
        if let Err(problem) = result {
            fields.reporter.fail(Some(id), Action::Drain, problem);
        }
    }
}
