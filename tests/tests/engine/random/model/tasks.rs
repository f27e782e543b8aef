//! The rules for tasks: their copies, their schedules, their restarts and their stop.

use std::time::Duration;

use super::super::case::{Pace, Role};
use super::super::world::{Job, Outcome, Span};
use super::{Model, Verdict, has};
use crate::script::secs;

/// tokio rounds timers up, and an interval makes up for a tick that is late by no more than this.
pub(super) const SLACK: Duration = Duration::from_millis(5);

/// How long the children of a failed run have at least.
const PATIENCE: Duration = secs(1);

impl<'w> Model<'w> {
    pub(super) fn runs(&self) -> impl Iterator<Item = &'w Span> {
        self.spans(Job::Run).filter(|run| self.spec(run).role == Role::Task)
    }

    /// A span of the same copy of the same task.
    pub(super) fn of_run(&self, job: Job, like: &Span, run: usize) -> Option<&'w Span> {
        self.spans(job).find(|it| (it.step, it.copy, it.attempt) == (like.step, like.copy, run))
    }

    /// To return before the stop is a failure too, unless the task is periodic.
    pub(super) fn run_failed(&self, run: &Span) -> bool {
        match run.outcome {
            Outcome::Worked => self.spec(run).schedule.interval.is_none(),
            Outcome::Cancelled => {
                self.timed_out(run) && self.of_run(Job::Stop, run, run.attempt).is_none()
            }
            _ => true,
        }
    }

    /// What the run did once it was told to stop, or else the run itself.
    fn last_part(&self, run: &'w Span) -> &'w Span {
        self.of_run(Job::Stop, run, run.attempt).unwrap_or(run)
    }

    /// It is a run, or its last part, and was cancelled when the run's `timeout` had passed.
    fn timed_out(&self, part: &Span) -> bool {
        let began = || self.of_run(Job::Run, part, part.attempt).unwrap().began.at;
        let timeout = self.spec(part).schedule.timeout;
        part.outcome == Outcome::Cancelled
            && timeout.is_some_and(|it| part.ended.at >= began() + it)
    }

    /// Under `skip` a failure is only logged, even during the stop.
    pub(super) fn is_skipped(&self, span: &Span) -> bool {
        self.spec(span).schedule.skips
            && matches!(span.job, Job::Run | Job::Stop)
            && (matches!(span.outcome, Outcome::Failed | Outcome::Panicked) || self.timed_out(span))
    }

    /// It is a failed run under `on_error`, or the child of one. That fails the whole run only if
    /// the task has been told to stop, which the record does not show.
    pub(super) fn may_be_survived(&self, span: &Span) -> bool {
        self.spec(span).schedule.survives_a_failure()
            && matches!(span.job, Job::Run | Job::Spawned)
            && self.of_run(Job::Run, span, span.attempt).is_some_and(|run| self.run_failed(run))
    }

    pub(super) fn tasks_have_until(&self) -> Duration {
        self.stop_began + (self.case.stop_timeout * 4 / 5).max(Duration::from_millis(200))
    }

    pub(super) fn each_copy_of_a_task_runs(&self) -> Verdict {
        let Some(ready) = self.spans(Job::Ready).next() else { return Ok(()) };
        let is_timed = self.case.pace == Pace::Timed;
        for (id, spec) in self.case.steps.iter().enumerate() {
            if spec.role == Role::Task && self.is_switched_on(id) {
                let wanted = spec.schedule.workers.unwrap_or(1);
                let firsts = || self.runs().filter(|run| (run.step, run.attempt) == (id, 0));
                let soonest = ready.began.at + spec.schedule.first_after.unwrap_or_default();
                let latest = soonest + spec.schedule.longest_delay() + SLACK;
                let is_due = is_timed && !spec.schedule.has_instants();
                for first in firsts().filter(|_| is_due) {
                    let in_time = (soonest..=latest).contains(&first.began.at);
                    require!(in_time, "{first} was due from {soonest:?} to {latest:?}");
                }
                // The stop may come before the first tick.
                let lasted = is_due && latest < self.stop_began;
                let (ran, may_be_fewer) =
                    (firsts().count(), spec.schedule.interval.is_some() && !lasted);
                require!(
                    ran == wanted || (ran < wanted && may_be_fewer),
                    "{ran} copies of s{id} ran"
                );
            }
        }
        Ok(())
    }

    pub(super) fn runs_keep_their_schedule(&self) -> Verdict {
        for run in self.runs() {
            let next = self.of_run(Job::Run, run, run.attempt + 1);
            let Some((soonest, latest)) = self.next_run_is_due(run) else {
                require!(next.is_none(), "{run} was not the last");
                continue;
            };
            require!(next.is_none_or(|next| run.ended < next.began), "{run} overlaps the next");
            if self.case.pace == Pace::Instant || self.spec(run).schedule.has_instants() {
                continue;
            }
            let Some(next) = next else {
                require!(self.stop_began <= latest + SLACK, "no run followed {run} by {latest:?}");
                continue;
            };
            let in_time = soonest <= next.began.at + SLACK && next.began.at <= latest + SLACK;
            require!(in_time, "{next} was due from {soonest:?} to {latest:?}");
            let mut told = self.spans(Job::Stop).filter(|stop| stop.step == run.step);
            require!(told.all(|stop| next.began < stop.began), "{next} after its task was told");
        }
        Ok(())
    }

    /// The soonest and the latest time, if another run is to follow. Instants are left aside.
    pub(super) fn next_run_is_due(&self, run: &Span) -> Option<(Duration, Duration)> {
        let (spec, ended) = (self.spec(run), run.ended.at);
        let every = spec.schedule.interval;
        let has_failed = self.run_failed(run);
        if !has_failed || spec.schedule.skips {
            let due =
                run.began.at + every.filter(|_| has_failed || run.outcome == Outcome::Worked)?;
            // This run may have been delayed, and so may the next.
            let jitter = spec.schedule.longest_delay();
            let child = self.of_run(Job::Spawned, run, run.attempt).filter(|_| has_failed);
            let free = child.map_or(ended, |child| child.ended.at.clamp(ended, ended + PATIENCE));
            return Some((free.max(due - jitter), free.max(due) + jitter));
        }
        let failed = |number: &usize| self.run_failed(self.of_run(Job::Run, run, *number).unwrap());
        let failures_before = (0..run.attempt).rev().take_while(failed).count().min(10);
        let delay = Duration::from_millis(100 << failures_before).min(every.unwrap_or(secs(10)));
        let with_jitter = (2 * delay).min(every.unwrap_or(Duration::MAX));
        let longest = spec.spawned.map_or(with_jitter, |_| with_jitter.max(PATIENCE));
        spec.schedule.restarts.then_some((ended + delay, ended + longest))
    }

    /// For as long as each run works and ends in time, the ticks keep to the first one's rhythm.
    pub(super) fn jitter_does_not_add_up(&self) -> Verdict {
        let Some(ready) = self.spans(Job::Ready).next() else { return Ok(()) };
        for first in self.runs().filter(|run| run.attempt == 0) {
            let schedule = &self.spec(first).schedule;
            let has_jitter = schedule.jitter.is_some() && !schedule.has_instants();
            let Some(every) = schedule.interval.filter(|_| has_jitter) else { continue };
            let mut tick = ready.began.at + schedule.first_after.unwrap_or_default();
            for run in (0..).map_while(|number| self.of_run(Job::Run, first, number)) {
                let latest = tick + schedule.longest_delay() + SLACK;
                require!((tick..=latest).contains(&run.began.at), "{run} is for {tick:?}");
                tick += every;
                if run.outcome != Outcome::Worked || run.ended.at > tick {
                    break;
                }
            }
        }
        Ok(())
    }

    pub(super) fn runs_end_by_their_timeout(&self) -> Verdict {
        for run in self.runs() {
            let Some(timeout) = self.spec(run).schedule.timeout else { continue };
            let took = self.last_part(run).ended.at - run.began.at;
            require!(took <= timeout + SLACK, "{run} outlasted its timeout");
        }
        Ok(())
    }

    pub(super) fn children_end_with_a_failed_run(&self) -> Verdict {
        for child in self.spans(Job::Spawned) {
            let told = self.of_run(Job::SpawnedTold, child, child.attempt).map(|it| it.began.at);
            if !self.may_be_survived(child) {
                let left_alone = told.unwrap_or(child.ended.at) >= self.stop_began;
                require!(left_alone, "{child} was ended before the stop, but its run did not fail");
                continue;
            }
            let next = self.of_run(Job::Run, child, child.attempt + 1);
            require!(
                next.is_none_or(|next| child.ended < next.began),
                "{child} outlived a restart"
            );

            let failed = self.of_run(Job::Run, child, child.attempt).unwrap().ended.at;
            if self.case.pace == Pace::Timed && failed < self.stop_began {
                require!(told == Some(failed), "{child} was not told when its run failed");
                let had_its_time = child.ended.at >= self.tasks_have_until().min(failed + PATIENCE);
                require!(child.outcome != Outcome::Cancelled || had_its_time, "{child} was rushed");
            }
        }
        Ok(())
    }

    pub(super) fn tasks_stop_in_reverse(&self) -> Verdict {
        let of_tasks = |span: &&Span| self.spec(span).role == Role::Task;
        let keeps_its_turn = |span: &&Span| !self.spec(span).schedule.stops_early;
        for older in self.spans(Job::Stop).filter(of_tasks).filter(keeps_its_turn) {
            let follows = |newer: &&Span| has(self.earlier[newer.step], older.step);
            for newer in self.spans(Job::Stop).filter(of_tasks).filter(follows) {
                // Once their time is up, the rest are told together.
                let out_of_time = older.began.at >= self.tasks_have_until();
                // A task that is told during a claim hears of it only once its run has begun.
                let claim = self.spans(Job::Claim).filter(|it| it.step == newer.step).last();
                let told = claim.filter(|it| it.ended.at == newer.began.at).unwrap_or(newer);
                let had_its_time = told.began.at < older.began.at || out_of_time;
                require!(newer.ended < older.began || had_its_time, "{older} before {newer}");
            }
        }
        Ok(())
    }

    /// One that listens is told, and a periodic run may finish. Only a deadline cuts them short.
    pub(super) fn tasks_that_end_by_themselves_are_awaited(&self) -> Verdict {
        for run in self.runs() {
            let spec = self.spec(run);
            let last = self.last_part(run);
            if last.outcome == Outcome::Cancelled && !self.timed_out(last) {
                let is_awaited = spec.listens() || spec.schedule.interval.is_some();
                let until = if is_awaited { self.tasks_have_until() } else { self.stop_began };
                require!(last.ended.at >= until, "{last} had until {until:?}");
            }
        }
        Ok(())
    }
}
