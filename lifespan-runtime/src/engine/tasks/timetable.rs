//! Follows instants on the wall clock, which may be set forwards or back at any time. No instant is
//! given twice, and each that is passed over is logged.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};

use super::trouble::{Trouble, Unwell};
use crate::base::clock::{Clock, timestamp};
use crate::base::time::LONGEST;
use crate::report::{Action, Problem};
use crate::step::Options;

/// A run may begin this much after its time, unless the next one's comes sooner.
const LATEST: Duration = Duration::from_secs(60);

/// How often a wait looks at the wall clock. tokio's timers notice neither that it was set, nor
/// that the machine slept.
const LOOK_EVERY: Duration = Duration::from_secs(30);

/// A step back by less than this changes nothing but the length of a wait.
const SMALL_STEP: Duration = Duration::from_secs(1);

/// How many jumps of the clock are remembered.
const MOST_STRETCHES: usize = 64;

pub(super) enum Instants {
    /// The multiples of this since the epoch.
    Every(Duration),
    #[cfg(feature = "cron")]
    Cron(std::sync::Arc<lifespan_cron::Pattern>, lifespan_cron::Zone),
}

impl Instants {
    pub(super) fn of(options: &Options) -> Option<Self> {
        #[cfg(feature = "cron")]
        if let Some(pattern) = options.at.clone() {
            return Some(Self::Cron(pattern, options.zone.clone().unwrap_or_default()));
        }
        options.every.map(|every| Self::Every(every.min(LONGEST)))
    }

    fn after(&self, time: SystemTime) -> Option<SystemTime> {
        match self {
            Self::Every(every) => {
                let into_period =
                    between(SystemTime::UNIX_EPOCH, time).as_nanos() % every.as_nanos();
                let into_period = Duration::from_nanos(u64::try_from(into_period).ok()?);
                time.max(SystemTime::UNIX_EPOCH).checked_add(*every - into_period)
            }
            #[cfg(feature = "cron")]
            Self::Cron(pattern, zone) => pattern.after(time, zone),
        }
    }
}

/// One instant, and the time within which its run may begin.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) instant: SystemTime,
    /// Until the next instant.
    interval: Duration,
    /// The run is meant to begin between `instant` and this much later.
    jitter: Duration,
}

impl Slot {
    fn length(self) -> Duration {
        self.jitter + self.interval.min(LATEST)
    }

    /// When it is too late to begin the run.
    pub(super) fn end(self) -> SystemTime {
        self.instant + self.length()
    }
}

pub(super) struct Timetable<'w> {
    instants: Instants,
    jitter: Duration,
    is_claimed: bool,
    clock: &'w Clock,
    trouble: &'w Trouble,
    /// Instants before this were never this process's to run, so passing them over is no news.
    launched: SystemTime,
    /// The next instant comes after this.
    passed: SystemTime,
    /// What has been given, one range for each stretch of time between two jumps of the clock.
    /// A single mark would not do: after one moment in the wrong year, nothing would run again.
    given: VecDeque<RangeInclusive<SystemTime>>,
    has_jumped: bool,
    /// What the wall clock showed at the last [`Self::look`], and when that was.
    looked: (SystemTime, Instant),
    /// From the instant that was given last to the one after it.
    pub(super) interval: Duration,
    /// From a run that nobody made until the next one begins.
    unwell: Option<Unwell<'w>>,
}

impl<'w> Timetable<'w> {
    pub(super) fn new(
        instants: Instants,
        jitter: Duration,
        is_claimed: bool,
        clock: &'w Clock,
        trouble: &'w Trouble,
    ) -> Self {
        let launched = clock.now();
        // A restart may have fallen on an instant. Only a claim can tell whether that has run.
        let passed = if is_claimed { launched - (LATEST + jitter) } else { launched };
        Self {
            instants,
            jitter,
            is_claimed,
            clock,
            trouble,
            launched,
            passed,
            given: VecDeque::new(),
            has_jumped: true,
            looked: (launched, Instant::now()),
            interval: LONGEST,
            unwell: None,
        }
    }

    /// Waits until it is time for a run.
    pub(super) async fn next(&mut self) -> Slot {
        let mut waited_for = None;
        loop {
            let now = self.look();
            let Some(slot) = self.upcoming() else {
                // The clock is thousands of years ahead, and may yet be put right.
                sleep(LOOK_EVERY).await;
                continue;
            };
            if now >= slot.end() {
                let why = "the task was held up, the machine slept, or the clock was set";
                if self.skip(slot, now - slot.length(), why) && !self.is_claimed {
                    self.unwell.get_or_insert_with(|| self.trouble.unwell());
                }
            } else if waited_for == Some(slot.instant) && now + SMALL_STEP >= slot.instant {
                self.give(slot);
                return slot;
            } else {
                let soonest = slot.instant.max(now);
                let start = soonest + random_part(between(soonest, slot.instant + slot.jitter));
                self.trouble.next_run(start);
                waited_for = self.wait_until(start).await.then_some(slot.instant);
            }
        }
    }

    /// Passes over the instants whose time came and went during a run.
    pub(super) fn skip_overlapped(&mut self) {
        let now = self.look();
        if let Some(slot) = self.upcoming().filter(|slot| slot.instant + slot.jitter < now) {
            self.skip(slot, now - slot.jitter, "the run before it had not ended");
        }
    }

    /// Logs that the stop has cost a run whose time has come: `given`, or else the upcoming one.
    /// Under `claim` it has not, since another replica can make it.
    pub(super) fn note_the_stop(&mut self, given: Option<Slot>) {
        let now = self.clock.now();
        let due = given.or_else(|| self.upcoming().filter(|slot| slot.instant <= now));
        if let Some(slot) = due.filter(|_| !self.is_claimed) {
            self.skip(slot, slot.instant, "the service was stopping");
        }
    }

    pub(super) fn until_next(&self) -> Duration {
        self.upcoming().map_or(LONGEST, |slot| between(self.clock.now(), slot.instant))
    }

    /// Gives `false` if the clock is set back meanwhile, which may bring another instant nearer.
    async fn wait_until(&mut self, time: SystemTime) -> bool {
        let passed = self.passed;
        loop {
            let now = self.look();
            if now >= time || self.passed != passed {
                return self.passed == passed;
            }
            sleep(between(now, time).min(LOOK_EVERY)).await;
        }
    }

    /// Reads the wall clock, and notices if it has been set since the last look.
    fn look(&mut self) -> SystemTime {
        let now = self.clock.now();
        let (shown, when) = std::mem::replace(&mut self.looked, (now, Instant::now()));
        // It may have been set just after the last look, and have passed an instant since then.
        let set_to = now - when.elapsed();
        self.has_jumped |= set_to > shown + LATEST;
        if set_to + SMALL_STEP < self.passed {
            self.go_back(set_to, now);
        }
        now
    }

    fn go_back(&mut self, to: SystemTime, now: SystemTime) {
        (self.passed, self.launched, self.has_jumped) = (to, self.launched.min(to), true);
        for given in self.given.iter().filter(|given| *given.end() > now) {
            let [now, first, last] = [now, now.max(*given.start()), *given.end()].map(timestamp);
            let why = format!(
                "the clock was set back to {now}, but its runs from {first} to {last} are done"
            );
            self.trouble.log(Action::Run, Problem::error(why), "they are not repeated");
        }
    }

    /// The first instant after `passed` that has not been given.
    fn upcoming(&self) -> Option<Slot> {
        let mut instant = self.instants.after(self.passed)?;
        while let Some(given) = self.stretch_with(instant) {
            instant = self.instants.after(*given.end())?;
        }
        let interval = self.instants.after(instant).map_or(LONGEST, |next| between(instant, next));
        Some(Slot { instant, interval, jitter: self.jitter.min(interval) })
    }

    fn stretch_with(&self, instant: SystemTime) -> Option<&RangeInclusive<SystemTime>> {
        self.given.iter().find(|stretch| stretch.contains(&instant))
    }

    fn give(&mut self, slot: Slot) {
        let goes_on = !std::mem::take(&mut self.has_jumped);
        let stretch = goes_on.then(|| self.given.pop_back()).flatten();
        self.given.push_back(stretch.map_or(slot.instant, |it| *it.start())..=slot.instant);
        if self.given.len() > MOST_STRETCHES {
            self.given.pop_front();
        }
        (self.passed, self.interval, self.unwell) = (slot.instant, slot.interval, None);
    }

    /// Passes over `slot`, and all others up to `until`. Gives whether any was this process's to run.
    fn skip(&mut self, slot: Slot, until: SystemTime, why: &str) -> bool {
        self.passed = until;
        if slot.instant < self.launched && until < self.launched {
            return false;
        }
        let first = timestamp(slot.instant);
        let which = match slot.instant + slot.interval <= until {
            true => format!("its runs from {first} until {}", timestamp(until)),
            false => format!("its run at {first}"),
        };
        let problem = Problem::error(format!("missed {which}: {why}"));
        let next = if self.is_claimed { "leaving it to another replica" } else { "skipping it" };
        self.trouble.log(Action::Run, problem, next);
        true
    }
}

/// Zero if `later` is not.
fn between(earlier: SystemTime, later: SystemTime) -> Duration {
    later.duration_since(earlier).unwrap_or_default()
}

pub(super) fn random_part(whole: Duration) -> Duration {
    if whole.is_zero() { whole } else { whole.mul_f64(fastrand::f64()) }
}
