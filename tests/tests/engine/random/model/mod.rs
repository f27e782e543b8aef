//! The promises, as rules over a run's spans. Nothing here looks at the engine's own plan.

use std::time::Duration;

use lifespan::{Action, Failure, FailureKind};

use super::case::{Case, Hold, Pace, Role, Spec};
use super::world::{Job, Outcome, Record, Span, World};
use crate::script::secs;

type Verdict = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($broken:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($broken)*));
        }
    };
}

// Below the macro, which they use.
mod drain;
mod instants;
mod take;
mod tasks;

pub fn judge(world: &World) -> Verdict {
    let (case, record) = (&world.case, &*world.record());
    let earlier = earlier_steps(case);
    let mut model = Model { case, record, earlier, kept: 0, stop_began: Duration::ZERO };
    model.stop_began = model.first_cause_of_the_stop();
    let mut holders = model.spans(Job::Hold).map(|span| &case.steps[span.step]).collect::<Vec<_>>();
    holders.retain(|task| task.hold == Some(Hold::Overstays));
    holders.iter().for_each(|task| model.keep_value(task.parent.unwrap()));

    model.steps_start_in_order()?;
    model.what_was_acquired_is_released_once()?;
    model.releases_go_in_reverse()?;
    model.nothing_reachable_is_released()?;
    model.a_taker_gets_the_value()?;
    model.each_copy_of_a_task_runs()?;
    model.runs_keep_their_schedule()?;
    model.jitter_does_not_add_up()?;
    model.runs_end_by_their_timeout()?;
    model.instants_are_taken_once_and_in_their_slot()?;
    model.no_instant_is_lost()?;
    model.runs_follow_the_stores_answers()?;
    model.each_owed_hook_drains_once()?;
    model.hooks_drain_first_and_in_reverse()?;
    model.hooks_share_their_time()?;
    model.early_tasks_are_told_when_the_listeners_close()?;
    model.children_end_with_a_failed_run()?;
    model.tasks_stop_in_reverse()?;
    model.tasks_that_end_by_themselves_are_awaited()?;
    model.every_failure_is_reported()?;
    model.the_stop_is_bounded()
}

/// A set of steps.
type Steps = u64;

fn has(steps: Steps, step: usize) -> bool {
    steps >> step & 1 == 1
}

/// By step, those that start before it and are released after it.
fn earlier_steps(case: &Case) -> Vec<Steps> {
    fn with_fields(case: &Case, id: usize) -> Steps {
        case.steps[id].fields.iter().fold(1 << id, |all, field| all | with_fields(case, *field))
    }
    let in_line = |spec: &Spec| spec.underscored || spec.role == Role::Hook;

    let mut earlier = vec![0; case.steps.len()];
    for (id, spec) in case.steps.iter().enumerate() {
        let Some(mount) = spec.parent else { continue };
        earlier[id] = earlier[mount] | 1 << mount;
        for &above in case.steps[mount].fields.iter().filter(|above| **above < id) {
            let named = spec.needs().any(|need| need == above);
            let borrows_first =
                spec.takes.is_some_and(|it| case.steps[above].mentions.contains(&it));
            let in_line = in_line(spec) || in_line(&case.steps[above]);
            if named || in_line || !case.steps[mount].concurrent {
                earlier[id] |= earlier[above] | with_fields(case, above);
            } else if borrows_first {
                // Only a mount's `with` borrows, so its fields need not be up.
                earlier[id] |= earlier[above] | 1 << above;
            }
        }
    }
    earlier
}

struct Model<'w> {
    case: &'w Case,
    record: &'w Record,
    earlier: Vec<Steps>,
    /// What an overstaying hold can reach, and what that depends on.
    kept: Steps,
    stop_began: Duration,
}

impl<'w> Model<'w> {
    fn keep_value(&mut self, id: usize) {
        self.keep_step(id);
        for &field in &self.case.steps[id].fields {
            let spec = &self.case.steps[field];
            if !spec.underscored && !spec.taken && spec.role != Role::Hook {
                self.keep_value(field);
            }
        }
    }

    fn keep_step(&mut self, id: usize) {
        if !has(self.kept, id) {
            self.kept |= 1 << id;
            let spec = &self.case.steps[id];
            for need in spec.needs() {
                if !self.does_without(id, need) {
                    self.keep_value(need);
                }
            }
            spec.parent.into_iter().for_each(|mount| self.keep_step(mount));
        }
    }

    /// Of a `degrade` field that it mentions, a step holds only the value that it was built from.
    fn does_without(&self, id: usize, need: usize) -> bool {
        let (spec, mention) = (&self.case.steps[id], &self.case.steps[need]);
        let last_start = |step| self.spans(Job::Start).filter(|it| it.step == step).last();
        let up = |step| last_start(step).filter(|start| !self.may_be_discarded(start));
        // A step that healed after its mention did was built from the healed value.
        let healed_later = || {
            spec.degrades && up(id).zip(up(need)).is_some_and(|(own, its)| its.ended < own.began)
        };
        let came_up = |try_| self.came_up(need, try_).is_some();
        let was_absent = || !(0..=mention.retries).any(came_up) && !healed_later();
        mention.degrades
            && spec.mentions.contains(&need)
            && spec.role != Role::Hook
            && (spec.role == Role::Task || was_absent())
    }

    fn spans(&self, job: Job) -> impl Iterator<Item = &'w Span> + use<'w> {
        self.record.spans.iter().filter(move |span| span.job == job)
    }

    fn find(&self, job: Job, step: usize, attempt: usize) -> Option<&'w Span> {
        self.spans(job).find(|span| (span.step, span.attempt) == (step, attempt))
    }

    fn spec(&self, span: &Span) -> &'w Spec {
        &self.case.steps[span.step]
    }

    fn was_ready(&self) -> bool {
        self.spans(Job::Ready).next().is_some()
    }

    fn is_switched_on(&self, id: usize) -> bool {
        !self.case.steps[id].off
            && self.case.steps[id].parent.is_none_or(|id| self.is_switched_on(id))
    }

    /// The span with which this attempt put its step up.
    fn came_up(&self, step: usize, attempt: usize) -> Option<&'w Span> {
        let last = if self.case.steps[step].check.is_some() { Job::Check } else { Job::Start };
        let span = self.find(last, step, attempt).filter(|span| span.outcome == Outcome::Worked)?;
        // A helper that dies in time fails the attempt.
        let replaced = self.find(Job::Start, step, attempt + 1).is_some();
        (!replaced).then_some(span)
    }

    /// The attempt may have been unwound early, to be retried or done without.
    fn may_be_discarded(&self, span: &Span) -> bool {
        let spec = self.spec(span);
        let helper = self.find(Job::Run, span.step, span.attempt);
        let helper_died = helper.is_some_and(|run| run.outcome != Outcome::Cancelled);
        let timed_out = |up: &Span| {
            let began = self.find(Job::Start, span.step, span.attempt).unwrap().began.at;
            up.ended.at - began >= self.case.pace.step_timeout()
        };
        let may_be_retried = || {
            let next = self.find(Job::Start, span.step, span.attempt + 1);
            span.attempt < spec.retries && (next.is_some() || !self.was_ready())
        };
        // A stop that comes before a healed value is published abandons it.
        let abandoned = |up: &Span| {
            span.attempt > spec.retries
                && (self.case.pace == Pace::Instant || up.ended.at >= self.stop_began)
        };
        let up = self.came_up(span.step, span.attempt);
        (spec.degrades || may_be_retried())
            && (helper_died || up.is_none_or(|up| timed_out(up) || abandoned(up)))
    }

    /// Releases, drops, clean-ups and the ends of helpers, at their step's turn.
    fn teardowns(&self) -> impl Iterator<Item = &'w Span> {
        self.record.spans.iter().filter(|span| match span.job {
            Job::Release | Job::Drop | Job::Defer => !self.may_be_discarded(span),
            Job::Stop => self.spec(span).role == Role::Resource && !self.may_be_discarded(span),
            _ => false,
        })
    }

    fn steps_start_in_order(&self) -> Verdict {
        let must_be_up = |id: &usize| {
            let spec = &self.case.steps[*id];
            !spec.starts.is_empty() && !spec.degrades && self.is_switched_on(*id)
        };
        let up =
            |id: usize| (0..=self.case.steps[id].retries).find_map(|try_| self.came_up(id, try_));
        let ups: Vec<_> =
            (0..self.case.steps.len()).filter(must_be_up).map(|id| (id, up(id))).collect();
        for span in &self.record.spans {
            require!(
                self.is_switched_on(span.step) || span.job == Job::Drop,
                "{span} is switched off"
            );
            let is_late =
                matches!(span.job, Job::Ready | Job::Body) || self.spec(span).role == Role::Task;
            for (id, up) in &ups {
                if is_late || (span.job == Job::Start && has(self.earlier[span.step], *id)) {
                    require!(
                        up.is_some_and(|up| up.ended < span.began),
                        "{span} before s{id} was up"
                    );
                }
            }
        }
        Ok(())
    }

    fn what_was_acquired_is_released_once(&self) -> Verdict {
        let mut owed = Vec::new();
        for start in self.spans(Job::Start) {
            let (spec, worked) = (self.spec(start), start.outcome == Outcome::Worked);
            let debts = [
                (Job::Release, worked && spec.release.is_some()),
                (Job::Drop, worked && spec.drop.is_some()),
                (Job::Defer, spec.defer.is_some()),
            ];
            let debts = debts.into_iter().filter(|(_, is_owed)| *is_owed);
            owed.extend(debts.map(|(job, _)| (job, start.step, start.attempt)));
            for &field in spec.fields.iter().filter(|_| worked) {
                let field_spec = &self.case.steps[field];
                if field_spec.role == Role::Input && field_spec.drop.is_some() {
                    owed.push((Job::Drop, field, 0));
                }
                let is_lone_hook = field_spec.role == Role::Hook && field_spec.starts.is_empty();
                let has_a_release = field_spec.release.is_some() && !field_spec.off;
                if is_lone_hook && has_a_release && self.was_ready() {
                    owed.push((Job::Release, field, 0));
                }
            }
        }
        for span in &self.record.spans {
            require!(span.outcome != Outcome::Unfinished, "{span} never ended");
            // A value that was taken is its taker's to drop.
            let job = if span.job == Job::Taken { Job::Drop } else { span.job };
            if matches!(job, Job::Release | Job::Drop | Job::Defer) {
                let debt = owed.iter().position(|debt| *debt == (job, span.step, span.attempt));
                owed.swap_remove(debt.ok_or_else(|| format!("{span} was not owed"))?);
            }
        }
        require!(owed.is_empty(), "skipped: {owed:?}");
        Ok(())
    }

    fn releases_go_in_reverse(&self) -> Verdict {
        for teardown in self.teardowns() {
            for other in &self.record.spans {
                let passed_by = has(self.kept, other.step) && !has(self.kept, teardown.step);
                if has(self.earlier[other.step], teardown.step) && !passed_by {
                    require!(other.ended < teardown.began, "{teardown} before the end of {other}");
                }
            }
        }
        // Within a field: the check, the release, the drop, the helper, the clean-up.
        let order = [Job::Start, Job::Check, Job::Release, Job::Drop, Job::Stop, Job::Defer];
        for start in self.spans(Job::Start) {
            let spans = order.iter().filter_map(|job| self.find(*job, start.step, start.attempt));
            for (first, second) in spans.clone().zip(spans.skip(1)) {
                require!(first.ended < second.began, "{second} before the end of {first}");
            }
        }
        Ok(())
    }

    fn nothing_reachable_is_released(&self) -> Verdict {
        let ended = self.record.ended;
        for teardown in self.teardowns() {
            let kept = has(self.kept, teardown.step);
            require!(!kept || teardown.began > ended, "{teardown} under a hold");
            require!(kept || teardown.ended < ended, "{teardown} came late, but nothing held it");
            for user in &self.record.spans {
                let spec = self.spec(user);
                let overstays = user.job == Job::Hold && spec.hold == Some(Hold::Overstays);
                if user.job == Job::Body || (spec.role == Role::Task && !overstays) {
                    require!(user.ended < teardown.began, "{teardown} before the end of {user}");
                }
            }
        }
        Ok(())
    }

    /// How the report must name this span, if it must.
    fn failure_of(&self, span: &Span) -> Option<(Action, &'static [FailureKind])> {
        let spec = self.spec(span);
        let action = match span.job {
            Job::Start => Action::Acquire,
            Job::Check => Action::Check,
            Job::Release | Job::Drop => Action::Release,
            Job::Defer => Action::Defer,
            Job::Drain => Action::Drain,
            Job::Run | Job::Stop if spec.role == Role::Task => Action::Run,
            Job::Run | Job::Stop => Action::Helper,
            _ => return None,
        };
        let ran_out = || {
            let began = self.find(Job::Start, span.step, span.attempt).unwrap().began.at;
            span.ended.at - began >= self.case.pace.step_timeout()
        };
        Some(match (span.outcome, span.job) {
            (Outcome::Failed, _) => (action, &[FailureKind::Error]),
            (Outcome::Worked, Job::Run) if self.may_be_survived(span) => {
                (action, &[FailureKind::Error])
            }
            (Outcome::Panicked, _) => (action, &[FailureKind::Panic]),
            (Outcome::Cancelled, Job::Drain | Job::Release | Job::Defer | Job::Stop) => {
                (action, &[FailureKind::Timeout, FailureKind::Cancelled])
            }
            (Outcome::Cancelled, Job::Run)
                if spec.schedule.interval.is_some()
                    && (!spec.listens() || self.run_failed(span)) =>
            {
                (action, &[FailureKind::Timeout, FailureKind::Cancelled])
            }
            (Outcome::Cancelled, Job::Start | Job::Check) if ran_out() => {
                (action, &[FailureKind::Timeout])
            }
            _ => return None,
        })
    }

    fn is_forgiven(&self, span: &Span) -> bool {
        let only_health = self.spec(span).degrades && matches!(span.job, Job::Run | Job::Stop);
        only_health
            || self.may_be_discarded(span)
            || self.may_be_survived(span)
            || self.is_skipped(span)
    }

    fn fatal_spans(&self) -> impl Iterator<Item = &'w Span> {
        let spans = self.record.spans.iter();
        spans.filter(|span| self.failure_of(span).is_some() && !self.is_forgiven(span))
    }

    fn names(&self, failure: &Failure, span: &Span) -> bool {
        // Work that was spawned, and a hold, are named after the struct that they reach.
        let (step, expected) = match (span.job, span.outcome) {
            (Job::Spawned, Outcome::Cancelled) => (
                self.spec(span).parent.unwrap(),
                Some((Action::Spawn, &[FailureKind::Cancelled][..])),
            ),
            (Job::Hold, _) if self.spec(span).hold == Some(Hold::Overstays) => (
                self.spec(span).parent.unwrap(),
                Some((Action::Hold, &[FailureKind::Overstayed][..])),
            ),
            _ => (span.step, self.failure_of(span)),
        };
        expected.is_some_and(|(action, kinds)| {
            failure.action() == action
                && kinds.contains(&failure.kind())
                && failure.field() == Some(&self.case.path(step))
        })
    }

    fn every_failure_is_reported(&self) -> Verdict {
        let Some(result) = &self.record.result else { return Ok(()) };
        let failures = result.as_ref().err().map_or(&[][..], |error| error.failures());
        let overran = self.record.spans.iter().filter(|span| match span.job {
            Job::Spawned => span.outcome == Outcome::Cancelled && !self.may_be_survived(span),
            Job::Hold => self.spec(span).hold == Some(Hold::Overstays),
            _ => false,
        });
        let in_time = |span: &&Span| span.ended < self.record.ended;
        // A kept field's helper is heard only when the field is released.
        let heard = |span: &&Span| !has(self.kept, span.step) || self.spec(span).role == Role::Task;
        let fatal = || self.fatal_spans().filter(in_time).filter(heard);
        for span in fatal().chain(overran) {
            require!(failures.iter().any(|it| self.names(it, span)), "{span} is not reported");
        }

        let is_about = |failure: &Failure, id| failure.field() == Some(&self.case.path(id));
        // On real threads, the stop can come between a run's failure and the decision to restart.
        let was_survived = |span: &Span| {
            self.case.pace == Pace::Timed
                && span.ended.at < self.stop_began
                && self.may_be_survived(span)
        };
        let suspects = || {
            self.record.spans.iter().filter(|span| {
                let is_only_logged = self.is_skipped(span) && span.outcome != Outcome::Cancelled;
                !was_survived(span) && !is_only_logged
            })
        };
        for failure in failures {
            let explained = match failure.kind() {
                FailureKind::Kept => {
                    (0..self.case.steps.len()).any(|id| has(self.kept, id) && is_about(failure, id))
                }
                // What ends at the very instant of its deadline may count as late.
                FailureKind::Timeout | FailureKind::Cancelled if self.case.pace == Pace::Timed => {
                    suspects().any(|span| {
                        self.names(failure, span)
                            || (is_about(failure, span.step) && span.ended.at > span.began.at)
                    })
                }
                _ => suspects().any(|span| self.names(failure, span)),
            };
            require!(explained, "nothing explains `{failure}`");
        }

        if let Some(first) = fatal().map(|span| span.ended.at).min()
            && self.case.pace == Pace::Timed
            && matches!(failures[0].kind(), FailureKind::Error | FailureKind::Panic)
        {
            let mut causes = self.record.spans.iter().filter(|it| self.names(&failures[0], it));
            require!(causes.any(|cause| cause.ended.at <= first), "the first cause is not first");
        }
        Ok(())
    }

    fn first_cause_of_the_stop(&self) -> Duration {
        let failures = self.fatal_spans().map(|span| span.ended.at);
        failures.chain(self.record.stop_began).min().unwrap_or(self.record.ended.at)
    }

    /// The process would be ended half a second after the deadline.
    fn the_stop_is_bounded(&self) -> Verdict {
        let steps = self.teardowns().chain(self.spans(Job::Drain));
        let overran = steps.filter(|span| span.ended.at > span.began.at).count() as u32;
        let least_shares = Duration::from_millis(20) * overran;
        let allowed =
            self.case.stop_timeout.max(secs(1)) + Duration::from_millis(500) + least_shares;
        let took = self.record.ended.at.saturating_sub(self.stop_began);
        require!(took <= allowed, "the stop took {took:?}");
        Ok(())
    }
}
