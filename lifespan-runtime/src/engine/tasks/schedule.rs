//! When a periodic task runs: at an interval since its launch, or by a [`Timetable`].

use std::time::Duration;

use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, sleep};

use super::timetable::{Instants, Slot, Timetable, random_part};
use super::trouble::Trouble;
use crate::base::clock::Clock;
use crate::base::time::LONGEST;
use crate::engine::budget::left_until;
use crate::step::{Options, Retry};

pub(super) struct Schedule<'w> {
    times: Times<'w>,
    /// The next run repeats one that failed, and waits for nothing.
    is_retry: bool,
}

enum Times<'w> {
    Ticks(Ticks<'w>),
    Timetable(Timetable<'w>),
}

/// `every` without `claim`. It goes by tokio's time, so no change of the wall clock affects it.
struct Ticks<'w> {
    interval: Interval,
    /// When `interval` will tick, which it does not tell.
    next: Instant,
    jitter: Duration,
    clock: &'w Clock,
    trouble: &'w Trouble,
}

impl<'w> Schedule<'w> {
    /// `None` if the task is not periodic.
    pub(super) fn new(
        options: &Options,
        is_claimed: bool,
        clock: &'w Clock,
        trouble: &'w Trouble,
    ) -> Option<Self> {
        let jitter = options.jitter.unwrap_or_default().min(LONGEST);
        let times = match Instants::of(options)? {
            Instants::Every(every) if !is_claimed => {
                let next = Instant::now() + options.first_after.unwrap_or_default().min(LONGEST);
                let mut interval = interval_at(next, every);
                interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
                Times::Ticks(Ticks { interval, next, jitter: jitter.min(every), clock, trouble })
            }
            instants => {
                Times::Timetable(Timetable::new(instants, jitter, is_claimed, clock, trouble))
            }
        };
        Some(Self { times, is_retry: false })
    }

    /// Waits for the next run. Gives its slot, or `None` for a tick of `every` and for a retry,
    /// which need no claim.
    pub(super) async fn next(&mut self) -> Option<Slot> {
        let is_retry = std::mem::take(&mut self.is_retry);
        match &mut self.times {
            Times::Ticks(ticks) => ticks.next(is_retry).await,
            Times::Timetable(timetable) if !is_retry => return Some(timetable.next().await),
            Times::Timetable(_) => {}
        }
        None
    }

    /// From the present run's time to the next one's.
    pub(super) fn interval(&self) -> Duration {
        match &self.times {
            Times::Ticks(ticks) => ticks.interval.period(),
            Times::Timetable(timetable) => timetable.interval,
        }
    }

    pub(super) fn run_ended(&mut self) {
        if let Times::Timetable(timetable) = &mut self.times {
            timetable.skip_overlapped();
        }
    }

    /// The task ends. `given` is a slot that it will not use.
    pub(super) fn end(&mut self, given: Option<Slot>) {
        if let Times::Timetable(timetable) = &mut self.times {
            timetable.note_the_stop(given);
        }
    }

    /// The delays before the restarts of a run that keeps failing. They grow up to the interval.
    pub(super) fn delays(&self) -> impl Iterator<Item = Duration> + use<> {
        let longest = self.interval();
        Retry::times(0).max_delay(longest).delays().map(move |delay| delay.min(longest))
    }

    /// Makes the failed run come again after `delay`, unless a timetable's next instant is sooner.
    /// Gives how long to wait.
    pub(super) fn retry_after(&mut self, delay: Duration) -> Duration {
        let until_next = match &self.times {
            Times::Ticks(_) => Duration::MAX,
            Times::Timetable(timetable) => timetable.until_next(),
        };
        self.is_retry = delay < until_next;
        delay.min(until_next)
    }
}

impl Ticks<'_> {
    async fn next(&mut self, is_retry: bool) {
        let mut delay = random_part(self.jitter);
        if is_retry {
            delay = Duration::ZERO;
            self.interval.reset_immediately();
        } else {
            self.trouble.next_run(self.clock.now() + left_until(self.next) + delay);
        }
        self.interval.tick().await;
        self.next = Instant::now() + self.interval.period();
        // Even a sleep of zero lasts until the next millisecond.
        if !delay.is_zero() {
            sleep(delay).await;
        }
    }
}
