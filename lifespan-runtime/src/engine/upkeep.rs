//! A field while it is up: its checks, the loss of its value, and the arrival of its successor.

use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::acquire_task::AcquireTask;
use super::life::Life;
use super::limit::Limit;
use super::record::{Successor, ValueHealth};
use super::replace::Triggers;
use crate::base::time::RAISE_CHECK_TIMEOUT;
use crate::report::{Action, Problem, Status};
use crate::step::Code;

/// The bound on a check for readiness that has no `check_timeout`.
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

/// With `on_error`, a check runs this often even if nobody asks.
const CHECK_EVERY: Duration = Duration::from_secs(10);

/// After this many failed checks in a row, a field with `on_error` is acquired again.
const FAILURES_IN_A_ROW: u32 = 3;

impl Life<'_> {
    /// It never returns.
    pub(super) async fn keep_up(&mut self, triggers: &mut Triggers) {
        let Self { engine, id, record, .. } = *self;
        let succession = async {
            loop {
                tokio::select! {
                    biased;
                    successor = record.successor() => self.take_over(successor),
                    () = self.watch() => {}
                }
            }
        };
        tokio::join!(biased; succession, triggers.run(engine, id));
    }

    pub(super) fn take_over(&mut self, Successor { attempt, replaced }: Successor) {
        let mut old = std::mem::replace(&mut self.attempt, attempt);
        // An empty cell has nothing to release. Its holders keep it, and see the next value in it.
        old.cell = replaced.filter(|cell| !cell.is_empty());
        self.engine.turns.owe(self.id, self.attempt.has_teardown(None) || old.has_teardown(None));
        self.engine.discard(old);
        // Only now, so that the old value is released under its own `release_timeout`.
        self.fields.revise_options(self.id, self.attempt.revised_options.take());
    }

    /// Runs the current value's checks, and hears of the end of its helpers. It never returns.
    async fn watch(&mut self) {
        if !self.attempt.owes_release {
            return pending().await;
        }
        let check = self.fields.steps[self.id].check;
        let mut checks = check.map(|check| (check, self.fields.reporter.checks.join()));
        let (heals, mut failures, mut last_check) =
            (self.field.keys.on_error.is_some(), 0, Instant::now());
        loop {
            let due = async {
                let (check, rounds) = checks.as_mut()?;
                tokio::select! {
                    biased;
                    round = rounds.recv() => Some((*check, round)),
                    () = sleep_until(last_check + CHECK_EVERY), if heals => Some((*check, None)),
                }
            };
            tokio::select! {
                biased;
                ended = AcquireTask::helper_ended(&mut self.attempt.task) => {
                    // Stop checking a lost value, or a check that passes would mark it as up again.
                    if self.lose(ended) {
                        checks = None;
                    }
                }
                Some((check, _round)) = due => {
                    last_check = Instant::now();
                    if self.fields.reporter.control.is_stopping() {
                        continue;
                    }
                    failures = if self.check(check).await { 0 } else { failures + 1 };
                    if heals && failures == 0 {
                        self.record.state().health = ValueHealth::Well;
                    } else if heals && failures == FAILURES_IN_A_ROW {
                        self.engine.heal_later(self.id, ValueHealth::FailingChecks);
                    }
                    // A round that began meanwhile shares this result.
                    checks.iter_mut().for_each(|(_, rounds)| drop(rounds.try_recv()));
                }
            }
        }
    }

    /// Handles the end of a helper, which failed with `ended` or else returned. Gives whether the
    /// value counts as lost.
    fn lose(&self, ended: Option<Problem>) -> bool {
        let reporter = &self.fields.reporter;
        let is_stopping = reporter.control.is_stopping();
        // A helper may end with what it serves: a value that was taken, or a producer at the stop.
        let returned = || (!is_stopping && !self.field.taken).then(AcquireTask::returned_early);
        let Some(problem) = ended.or_else(returned) else { return false };
        let is_first_loss = !is_stopping && self.record.state().health != ValueHealth::Lost;
        if self.field.keys.on_error.is_some() && is_first_loss {
            reporter.setback(self.id, Action::Helper, problem, "acquiring it again");
            self.engine.withdraw(self.id);
        } else if self.field.optional_in.is_some() && is_first_loss {
            self.set(Status::Degraded);
            reporter.setback(
                self.id,
                Action::Helper,
                problem,
                "going on, since its mount is optional",
            );
        } else {
            self.set(self.field.unwell());
            self.attempt.reporter.report(Action::Helper, problem);
        }
        true
    }

    async fn check(&mut self, check: Code) -> bool {
        let (began, reporter) = (Instant::now(), &self.fields.reporter);
        let timeout = self.fields.options(self.id).check_timeout.unwrap_or(CHECK_TIMEOUT);
        let limit = Limit::new(timeout, RAISE_CHECK_TIMEOUT);
        let result = self.attempt.evaluate(check, Action::Check, &limit).await;
        let (passed, was_up) = (result.is_ok(), reporter.status(self.id) == Status::Up);
        reporter.step(self.id, Action::Check, began.elapsed(), passed);
        let unwell = self.field.unwell();
        self.set(if passed { Status::Up } else { unwell });
        if let Some(problem) = result.err().filter(|_| was_up) {
            reporter.setback(self.id, Action::Check, problem, &format!("now {unwell}"));
        }
        passed
    }
}
