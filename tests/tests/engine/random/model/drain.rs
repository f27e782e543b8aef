//! The rules for what comes first in a stop: the hooks' `on_drain`, and then `stop_early`.

use std::time::Duration;

use super::super::case::{Pace, Role};
use super::super::world::{Job, Outcome, Span};
use super::tasks::SLACK;
use super::{Model, Verdict};
use crate::script::secs;

/// However short the stop is, each hook gets this long.
const LEAST_SHARE: Duration = Duration::from_millis(20);

impl Model<'_> {
    pub(super) fn each_owed_hook_drains_once(&self) -> Verdict {
        for (id, spec) in self.case.steps.iter().enumerate().filter(|(_, it)| it.drain.is_some()) {
            let is_owed = match spec.starts.is_empty() {
                true => self.was_ready() && self.is_switched_on(id),
                false => self.came_up(id, 0).is_some(),
            };
            let drained = self.spans(Job::Drain).filter(|drain| drain.step == id).count();
            let is_excused = drained == 0 && self.came_up_as_it_was_dropped(id);
            require!(
                drained == usize::from(is_owed) || is_excused,
                "s{id} drained {drained} times"
            );
        }
        Ok(())
    }

    /// The steps in progress have until then, if the stop comes during the start.
    fn start_was_given_up(&self) -> Duration {
        self.stop_began + self.case.stop_timeout.min(secs(1))
    }

    /// Its `on_startup` was out of time, and ended only at the instant when the releases began.
    fn came_up_as_it_was_dropped(&self, hook: usize) -> bool {
        let given_up = self.start_was_given_up();
        let drained = self.spans(Job::Drain).last().map_or(given_up, |last| last.ended.at);
        self.came_up(hook, 0).is_some_and(|up| up.ended.at >= given_up.max(drained))
    }

    pub(super) fn hooks_drain_first_and_in_reverse(&self) -> Verdict {
        for (first, second) in self.spans(Job::Drain).zip(self.spans(Job::Drain).skip(1)) {
            let came_up_late = self.came_up(second.step, 0).is_some_and(|up| {
                up.ended.at >= first.began.at.max(self.start_was_given_up()) && !self.was_ready()
            });
            let in_order = (first.step > second.step || came_up_late) && first.ended < second.began;
            require!(in_order, "{second} after {first}");
        }
        let Some(last) = self.spans(Job::Drain).last() else { return Ok(()) };
        let told = self.spans(Job::Stop).filter(|stop| self.spec(stop).role == Role::Task);
        for later in self.teardowns().chain(told) {
            require!(last.ended < later.began, "{later} before the end of {last}");
        }
        Ok(())
    }

    /// There is no `drain_delay` here, so they have a fifth of the stop.
    pub(super) fn hooks_share_their_time(&self) -> Verdict {
        if self.case.pace == Pace::Instant || !self.was_ready() {
            return Ok(());
        }
        let (mut turn, end) = (self.stop_began, self.stop_began + self.case.stop_timeout / 5);
        let mut drains = self.spans(Job::Drain).peekable();
        while let Some(drain) = drains.next() {
            require!(drain.began.at == turn, "{drain} was due at {turn:?}");
            let parts = if drains.peek().is_some() { 2 } else { 1 };
            let until = turn + (end.saturating_sub(turn) / parts).max(LEAST_SHARE);
            let was_rushed = drain.outcome == Outcome::Cancelled && drain.ended.at < until;
            require!(!was_rushed && drain.ended.at <= until + SLACK, "{drain} had until {until:?}");
            turn = drain.ended.at;
        }
        Ok(())
    }

    pub(super) fn early_tasks_are_told_when_the_listeners_close(&self) -> Verdict {
        let closed = self.spans(Job::Drain).last().map_or(self.stop_began, |last| last.ended.at);
        let is_early = |run: &&Span| self.spec(run).schedule.stops_early;
        for run in self.runs().filter(is_early).filter(|_| self.case.pace == Pace::Timed) {
            let spec = self.spec(run);
            // A run whose claim was under way is still made.
            let is_in_time = run.began.at <= closed || spec.schedule.is_claimed();
            require!(is_in_time, "{run} began after the listeners closed at {closed:?}");
            let heard = !spec.listens() || run.ended.at <= closed.max(run.began.at);
            require!(heard, "{run} was not told when the listeners closed at {closed:?}");
        }
        Ok(())
    }
}
