//! Where the news of one attempt goes: the log, and unless it is forgiven, the run's report.

use std::sync::Arc;

use tokio::time::{Instant, timeout};
use tracing::Span;

use crate::Action;
use crate::error::Fault;
use crate::journal::{SLOW, log, log_setback, step_span};
use crate::plan::{Node, NodeId};
use crate::run::Run;

#[derive(Clone)]
pub(super) struct Reporter {
    pub(super) run: Arc<Run>,
    pub(super) id: NodeId,
    /// The service has lived with this attempt's failure, by retrying or degrading.
    pub(super) discarded: bool,
}

impl Reporter {
    pub(super) fn node(&self) -> &Node {
        &self.run.plan[self.id]
    }

    pub(super) fn report(&self, action: Action, fault: Fault) {
        let degrades =
            self.node().step.recovers && !matches!(action, Action::Release | Action::Defer);
        if self.discarded || degrades {
            log_setback(&self.run.failure(Some(self.id), action, fault), "going on");
        } else {
            self.run.fail(Some(self.id), action, fault);
        }
    }

    /// Returns whether all went well.
    pub(super) fn released(&self, result: Result<(), Fault>) -> bool {
        result.map_err(|fault| self.report(Action::Release, fault)).is_ok()
    }

    pub(super) fn span(&self, action: Action) -> Span {
        step_span(&self.node().path, action)
    }

    /// Names a slow step in the log.
    pub(super) async fn watch<T>(&self, doing: &str, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let mut work = std::pin::pin!(work);
        loop {
            match timeout(SLOW, &mut work).await {
                Ok(output) => return output,
                Err(_) => {
                    let (field, seconds) = (&self.node().path, began.elapsed().as_secs());
                    log!(warn, field, "still {doing} after {seconds}s");
                }
            }
        }
    }
}
