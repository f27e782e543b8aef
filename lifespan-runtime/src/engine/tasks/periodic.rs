//! The life of a worker that has `every` or `at`: its claims, its runs, and what follows a failure.

use std::pin::pin;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use super::schedule::Schedule;
use super::timetable::Slot;
use super::trouble::Unwell;
use super::worker::{Run, Worker};
use crate::base::clock::timestamp;
use crate::base::time::{LONGEST, RAISE_STEP_TIMEOUT};
use crate::base::tracker::Label;
use crate::engine::budget::SETTLE;
use crate::report::{Action, FailureKind, Problem};
use crate::step::{Args, Code, Retry, call, unbox, until};

/// However short its interval, a run is not overdue before this.
const SHORTEST_OVERDUE: Duration = Duration::from_secs(1);

/// Bounds one question to a store of claims, so that there is time to ask again.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(10);

impl Worker {
    /// Gives `None` at the task's end.
    pub(super) async fn repeat(&self, mut schedule: Schedule<'_>) -> Option<()> {
        let (field, stop) = (self.field(), &self.owner.stop);
        // `unwell` lasts from a failure until a later run has gone well, or is another replica's.
        let (mut delays, mut unwell) = (None, None);
        loop {
            let next = stop.run_until_cancelled(schedule.next()).await;
            let slot = next.flatten();
            // A run at a time of day may well be long, and the stop would cut it short.
            let is_too_late = slot.is_some() && self.reporter().control.is_stopping();
            if next.is_none() || is_too_late || self.last_runs.is_cancelled() {
                schedule.end(slot);
                return None;
            }
            // From before the claim, since a run that was claimed and not made would be lost.
            let awaited = self.awaited_runs.ticket(Label::default());
            if let (Some(slot), Some(code)) = (slot, self.access.fields.steps[self.id].claim)
                && !self.claim(code, slot, &mut unwell).await
            {
                continue;
            }
            let run = self.begin_run();
            let result = self.note_if_overdue(&run, schedule.interval()).await;
            drop(awaited);
            self.end_run(&run, result.is_ok());
            schedule.run_ended();
            let Err(problem) = result else {
                (delays, unwell) = (None, None);
                continue;
            };
            if field.keys.on_error.is_some() {
                unwell.get_or_insert_with(|| self.trouble.unwell());
            }
            if field.skips() {
                let next = "the next run comes at its time";
                run.span.in_scope(|| self.trouble.log(Action::Run, problem, next));
                stop.run_until_cancelled(self.end_children(&run.owner, SETTLE)).await?;
            } else {
                let delay = delays.get_or_insert_with(|| schedule.delays()).next();
                let delay = schedule.retry_after(delay.unwrap_or_default());
                self.restart_or_fail(run, problem, delay).await?;
            }
        }
    }

    /// Whether the run is this replica's. While the slot lasts, a store that fails is asked again,
    /// so that one stale connection does not cost a nightly job its night.
    async fn claim<'w>(&'w self, code: Code, slot: Slot, unwell: &mut Option<Unwell<'w>>) -> bool {
        let (stopping, instant) = (&self.reporter().control.stopping, || timestamp(slot.instant));
        for (failures, delay) in Retry::times(0).delays().enumerate() {
            let problem = match self.ask(code, slot.instant).await {
                Ok(true) => return true,
                Ok(false) if failures == 0 => {
                    *unwell = None;
                    break;
                }
                Ok(false) => {
                    let doubt = format!(
                        "the run at {} is taken: by another replica, or by the claim whose answer \
                         was lost",
                        instant()
                    );
                    self.trouble.log(Action::Claim, Problem::error(doubt), "skipping it");
                    break;
                }
                Err(problem) => problem,
            };
            unwell.get_or_insert_with(|| self.trouble.unwell());
            let has_time = self.clock.now() + delay < slot.end();
            if has_time && failures == 0 {
                self.trouble.log(Action::Claim, problem.clone(), "asking again");
            }
            if !has_time || stopping.run_until_cancelled(sleep(delay)).await.is_none() {
                self.trouble.log(
                    Action::Claim,
                    problem,
                    &format!("skipping the run at {}", instant()),
                );
                break;
            }
        }
        false
    }

    async fn ask(&self, code: Code, instant: SystemTime) -> Result<bool, Problem> {
        let (fields, began) = (&self.access.fields, Instant::now());
        let (limit, raise) = match fields.step_timeout < CLAIM_TIMEOUT {
            true => (fields.step_timeout, RAISE_STEP_TIMEOUT),
            false => (CLAIM_TIMEOUT, ""),
        };
        let supplied = Some(Box::new((self.field().path.clone(), instant)) as _);
        let asked = call(code, fields.mentions(self.id, &[]), Args { supplied, ..Args::default() });
        // The stop waits for the answer, and a store that hangs must not use up its time.
        let stopped = fields.reporter.control.stopping.cancelled().then(|()| sleep(SETTLE));
        let answer = until(timeout(limit, stopped), asked);
        let answer = answer.instrument(fields.span(self.id, Action::Claim)).await;
        let no_answer = || Problem::timeout(limit.min(began.elapsed()), raise);
        let answer = answer.and_then(|answer| answer.ok_or_else(no_answer));
        fields.reporter.step(self.id, Action::Claim, began.elapsed(), answer.is_ok());
        Ok(answer?.is_some_and(unbox))
    }

    /// A run that outlasts its interval holds up the schedule, and may never end.
    async fn note_if_overdue(&self, run: &Run, interval: Duration) -> Result<(), Problem> {
        let (mut running, mut _unwell) = (pin!(self.run(run)), None);
        loop {
            // Each wait is as long as all before it, so a run that hangs does not fill the log.
            let wait = run.began.elapsed().max(interval).clamp(SHORTEST_OVERDUE, LONGEST);
            if let Ok(result) = timeout(wait, &mut running).await {
                return result;
            }
            _unwell.get_or_insert_with(|| self.trouble.unwell());
            let late = format!("is overdue: a run has taken {:.0?}", run.began.elapsed());
            let problem = Problem::new(FailureKind::Timeout, late);
            run.span
                .in_scope(|| self.trouble.log(Action::Run, problem, "the next run waits for it"));
        }
    }
}
