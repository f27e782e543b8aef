//! The rules for tasks that go by the wall clock: those with `at`, and those with `claim`.
//!
//! The clock is never set here, and the instants are the multiples of a task's interval. Times in
//! this file are the wall clock's, since the epoch.

use std::time::Duration;

use super::super::case::{Pace, Schedule};
use super::super::world::{Job, Moment, Outcome, Span};
use super::tasks::SLACK;
use super::{Model, Verdict};

/// One copy of a task that has instants.
struct Follower<'w> {
    step: usize,
    schedule: &'w Schedule,
    interval: Duration,
    jitter: Duration,
    launched: Duration,
    /// Its claims and its runs, in order.
    spans: Vec<&'w Span>,
}

impl Follower<'_> {
    /// The last one that is no later than `time`.
    fn instant_by(&self, time: Duration) -> Duration {
        time - Duration::from_nanos((time.as_nanos() % self.interval.as_nanos()) as u64)
    }
}

impl<'w> Model<'w> {
    fn wall(&self, moment: Moment) -> Duration {
        self.case.wall_clock + moment.at
    }

    fn followers(&self) -> Vec<Follower<'w>> {
        let Some(ready) = self.spans(Job::Ready).next() else { return Vec::new() };
        let mut followers = Vec::new();
        for (step, spec) in self.case.steps.iter().enumerate() {
            let schedule = &spec.schedule;
            if !schedule.has_instants() || !self.is_switched_on(step) {
                continue;
            }
            followers.extend((0..schedule.workers.unwrap_or(1)).map(|copy| {
                let spans =
                    self.record.spans.iter().filter(|it| (it.step, it.copy) == (step, copy));
                Follower {
                    step,
                    schedule,
                    interval: schedule.interval.unwrap(),
                    jitter: schedule.longest_delay(),
                    launched: self.wall(ready.began),
                    spans: spans.filter(|it| matches!(it.job, Job::Claim | Job::Run)).collect(),
                }
            }));
        }
        followers
    }

    fn timed_followers(&self) -> Vec<Follower<'w>> {
        if self.case.pace == Pace::Timed { self.followers() } else { Vec::new() }
    }

    /// When a claim or a run no longer holds up the next. A failed run's child holds it up too.
    fn is_over(&self, span: &Span) -> Duration {
        let has_failed = span.job == Job::Run && self.run_failed(span);
        let child = has_failed.then(|| self.of_run(Job::Spawned, span, span.attempt)).flatten();
        self.wall(span.ended).max(self.wall(child.unwrap_or(span).ended))
    }

    fn is_restarted(&self, span: &Span) -> bool {
        span.job == Job::Run && self.spec(span).schedule.restarts && self.run_failed(span)
    }

    /// An instant is taken by the first question for it or, without `claim`, by its run.
    pub(super) fn instants_are_taken_once_and_in_their_slot(&self) -> Verdict {
        for task in self.timed_followers() {
            let Follower { interval, jitter, launched, .. } = task;
            // Only a store can tell whether an instant before the launch has run.
            let mut taken = if task.schedule.is_claimed() { Duration::ZERO } else { launched };
            let (mut free, mut last_run_ended, mut may_be_a_retry) =
                (launched, Duration::ZERO, false);
            for span in &task.spans {
                let began = self.wall(span.began);
                let fits = |instant: &Duration| {
                    let is_on_time = began <= free.max(*instant + jitter) + SLACK;
                    let is_in_slot = (*instant..*instant + jitter + interval).contains(&began);
                    let came_during_a_run = *instant + jitter < last_run_ended;
                    *instant > taken && is_on_time && is_in_slot && !came_during_a_run
                };
                if span.job == Job::Claim && span.instant != taken {
                    let is_an_instant = task.instant_by(span.instant) == span.instant;
                    require!(is_an_instant && fits(&span.instant), "{span} is not in a free slot");
                    taken = span.instant;
                } else if !task.schedule.is_claimed() && !may_be_a_retry {
                    let latest = task.instant_by(began);
                    let instant = [latest - interval, latest].into_iter().find(fits);
                    taken = instant.ok_or_else(|| format!("{span} is not in a free slot"))?;
                }
                (free, may_be_a_retry) = (self.is_over(span), self.is_restarted(span));
                if span.job == Job::Run {
                    last_run_ended = self.wall(span.ended);
                }
            }
        }
        Ok(())
    }

    /// At each instant a task begins something, unless it is busy until that instant's time is up.
    pub(super) fn no_instant_is_lost(&self) -> Verdict {
        let stop_began = self.case.wall_clock + self.stop_began;
        for task in self.timed_followers() {
            let mut instant = task.instant_by(task.launched);
            if !task.schedule.is_claimed() {
                instant += task.interval;
            }
            let due = |instant: Duration| task.launched.max(instant + task.jitter);
            while due(instant) + SLACK < stop_began {
                let explains = |span: &&Span| {
                    let began = self.wall(span.began);
                    began <= due(instant) + SLACK
                        && (began >= instant || self.is_over(span) >= due(instant))
                };
                require!(task.spans.iter().any(explains), "s{} lost {instant:?}", task.step);
                instant += task.interval;
            }

            // Until the next instant, a failed run is restarted like any other.
            for (position, run) in
                task.spans.iter().enumerate().filter(|it| self.is_restarted(it.1))
            {
                let latest = self.case.wall_clock + self.next_run_is_due(run).unwrap().1 + SLACK;
                let next_instant = task.instant_by(self.wall(run.began)) + task.interval;
                let was_restarted = task
                    .spans
                    .get(position + 1)
                    .is_some_and(|next| next.job == Job::Run && self.wall(next.began) <= latest);
                let had_time = latest < stop_began.min(next_instant);
                // With these keys, a run may begin after the next instant has come.
                let is_behind = !task.jitter.is_zero() || task.schedule.is_claimed();
                require!(was_restarted || !had_time || is_behind, "{run} was not restarted");
            }
        }
        Ok(())
    }

    pub(super) fn runs_follow_the_stores_answers(&self) -> Verdict {
        for task in self.followers().iter().filter(|task| task.schedule.is_claimed()) {
            let is_granted = |span: &Span| {
                (span.job, span.outcome) == (Job::Claim, Outcome::Worked)
                    && task.schedule.answer(span.attempt).grants
            };
            let mut answered = Duration::ZERO;
            for (position, span) in task.spans.iter().enumerate() {
                let before = position.checked_sub(1).map(|before| task.spans[before]);
                let next = task.spans.get(position + 1).copied();
                if span.job == Job::Run {
                    let is_ours = before.is_some_and(|it| is_granted(it) || self.is_restarted(it));
                    require!(is_ours, "{span} was not granted");
                    continue;
                }
                require!(span.instant > answered, "{span} had been answered");
                if span.outcome == Outcome::Worked {
                    answered = span.instant;
                }
                let is_run = next.is_some_and(|next| next.job == Job::Run);
                require!(is_run || !is_granted(span), "{span} was granted, but no run followed");
                if self.case.pace == Pace::Timed {
                    self.a_question_keeps_its_time(task, span, next)?;
                }
            }
        }
        Ok(())
    }

    fn a_question_keeps_its_time(
        &self,
        task: &Follower,
        claim: &Span,
        next: Option<&Span>,
    ) -> Verdict {
        require!(claim.began.at <= self.stop_began, "{claim} began during the stop");
        let slot_ends = claim.instant + task.jitter + task.interval;
        require!(self.wall(claim.began) <= slot_ends + SLACK, "{claim} came after its slot");
        let (took, limit) = (claim.ended.at - claim.began.at, self.case.pace.step_timeout());
        require!(took <= limit + SLACK, "{claim} was not given up");
        if claim.outcome == Outcome::Cancelled && took < limit {
            let awaited_until =
                self.tasks_have_until().min(self.stop_began + Duration::from_secs(1));
            require!(claim.ended.at >= awaited_until, "{claim} was not awaited");
        }
        if claim.outcome == Outcome::Worked {
            let waited = next.is_some_and(|it| it.job == Job::Run && it.began.at > claim.ended.at);
            require!(!waited, "the run after {claim} was late");
            return Ok(());
        }
        let is_same = |other: &Span| other.instant == claim.instant;
        let failures = task.spans.iter().filter(|it| is_same(it) && it.began < claim.began).count();
        let latest = claim.ended.at + Duration::from_millis(200 << failures) + SLACK;
        let has_time = self.case.wall_clock + latest < claim.instant + task.interval;
        if has_time && latest < self.stop_began {
            let is_repeated = next.is_some_and(|next| is_same(next) && next.began.at <= latest);
            require!(is_repeated, "{claim} was not asked again by {latest:?}");
        }
        Ok(())
    }
}
