//! The time limit of one step.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::budget::{GRACE, SHORTEST_RELEASE};
use crate::base::time::{LONGEST, RAISE_RELEASE_TIMEOUT, RAISE_STEP_TIMEOUT};
use crate::report::{FieldId, Problem};
use crate::step::Fields;

/// The bound on one step. `raise` names the setting that would allow more time.
#[derive(Clone)]
pub(super) struct Limit {
    began: Instant,
    length: Duration,
    raise: &'static str,
    /// Makes the limit pass early.
    cut: Option<CancellationToken>,
}

impl Limit {
    pub(super) fn new(length: Duration, raise: &'static str) -> Self {
        Self { began: Instant::now(), length: length.min(LONGEST), raise, cut: None }
    }

    /// For a step that has no limit of its own.
    pub(super) fn of_a_step(fields: &Fields) -> Self {
        Self::new(fields.step_timeout, RAISE_STEP_TIMEOUT)
    }

    pub(super) fn release_timeout(fields: &Fields, id: FieldId) -> Option<Self> {
        fields.options(id).release_timeout.map(|timeout| Self::new(timeout, RAISE_RELEASE_TIMEOUT))
    }

    /// For a release that is not part of the stop.
    pub(super) fn of_a_release(fields: &Fields, id: FieldId) -> Self {
        Self::release_timeout(fields, id).unwrap_or_else(|| Self::of_a_step(fields))
    }

    /// Whichever of the two passes first.
    pub(super) fn or_sooner(self, other: Option<Self>) -> Self {
        other.filter(|other| other.began + other.length < self.began + self.length).unwrap_or(self)
    }

    /// The same length, counted from now.
    pub(super) fn anew(self, cut: Option<CancellationToken>) -> Self {
        Self { began: Instant::now(), cut, ..self }
    }

    /// For clean-ups whose turn comes only after the limit has passed. It shrinks with the limit,
    /// so that many of them cannot carry the stop past its deadline.
    pub(super) fn overtime(&self) -> Duration {
        (self.length / 2).clamp(SHORTEST_RELEASE / 2, GRACE)
    }

    pub(super) async fn passed(&self) {
        let passed = sleep_until(self.began + self.length);
        match &self.cut {
            Some(cut) => drop(cut.run_until_cancelled(passed).await),
            None => passed.await,
        }
    }

    pub(super) async fn bound<T>(&self, work: impl Future<Output = T>) -> Result<T, Problem> {
        tokio::select! {
            biased;
            output = work => Ok(output),
            () = self.passed() => Err(self.problem()),
        }
    }

    pub(super) fn problem(&self) -> Problem {
        Problem::timeout(self.length.min(self.began.elapsed()), self.raise)
    }
}
