//! The caller's end of a run, which turns its end into a `Result`.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::injected::Refusals;
use crate::engine::Spawned;
use crate::report::{Action, Cause, Error, Failure, FailureKind, Phase, Problem, Reporter};
use crate::state::Slot;

/// Begins the stop when it is dropped.
pub(super) struct Supervisor {
    pub(super) reporter: Arc<Reporter>,
    pub(super) slot: Slot,
    pub(super) engine: Spawned,
    pub(super) stop_timeout: Duration,
    pub(super) refusals: Refusals,
}

impl Supervisor {
    pub(super) async fn finished(mut self) -> Result<(), Error> {
        let failures = self.failures().await;
        if failures.is_empty() { Ok(()) } else { Err(Error::new(self.reporter.name, failures)) }
    }

    /// The error of a run that stopped before it could give its caller a `Running` or a body's
    /// value.
    pub(super) async fn interrupted(mut self, phase: Phase) -> Error {
        let cause = self.reporter.control.interruption();
        let mut failures = self.failures().await;
        let cancelled = |kind, by| Some(Problem::new(kind, format!("was cancelled by {by}")));
        let problem = match cause {
            Some(Cause::Failure) => None,
            Some(Cause::Signal(signal)) => {
                cancelled(FailureKind::Signal(signal.number), signal.name)
            }
            Some(Cause::Trigger) => cancelled(FailureKind::Cancelled, "`stop_on`"),
            _ => cancelled(FailureKind::Cancelled, "the stop"),
        };
        let failure = |problem| Failure { field: None, phase, action: Action::Run, problem };
        failures.splice(..0, problem.map(failure));
        Error::new(self.reporter.name, failures)
    }

    /// Waits for the fields that were kept past their turn, which the caller has now let go.
    pub(super) async fn late_releases(&mut self) {
        let _ = timeout(self.stop_timeout, &mut self.engine.task).await;
    }

    /// Waits for the end of the teardown.
    pub(super) async fn stopped(&mut self) {
        self.engine.ready.close();
        drop(self.engine.ready.try_recv());
        if (&mut self.engine.stopped).await.is_err() {
            let problem = Problem::error("the runtime ended before the teardown");
            self.reporter.fail(None, Action::Release, problem);
        }
    }

    async fn failures(&mut self) -> Vec<Failure> {
        self.stopped().await;
        self.refusals.panic_if_any();
        self.reporter.take_failures()
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.reporter.nobody_waits();
        self.reporter.control.stop(Cause::Requested);
    }
}
