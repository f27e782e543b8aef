//! One schedule under a wall clock that is set at random, forwards and back, by seconds or years.
//!
//! Times are whole seconds since the epoch.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use lifespan::{Event, Task, WallClock, lifespan};
use tokio::time::sleep;

use super::case::Pace;
use super::{runtime_for, seeds};
use crate::calendars::utc;
use crate::script::secs;

/// Longer than a run may be late, so the time of a run tells which instant it is for.
const INTERVAL: u64 = 120;
const MOST_JITTER: u64 = 20;
const LONGEST_RUN: u64 = 150;

/// By then a task has seen what the clock shows, and acted on it.
const NOTICED: u64 = LONGEST_RUN + 60;

#[lifespan]
struct Job {
    #[input]
    diary: Arc<Diary>,
    #[input]
    jitter: Duration,
    #[task(run = diary.run().await, at = "*/2 * * * *", jitter = jitter)]
    job: Task,
}

#[derive(Debug)]
struct Diary {
    clock: WallClock,
    entries: Mutex<Entries>,
}

#[derive(Debug, Default)]
struct Entries {
    /// What the clock showed from one jump to the next.
    stays: Vec<RangeInclusive<u64>>,
    runs: Vec<u64>,
    /// The instants that a setback called missed, and the position of the stay in which it came.
    missed: Vec<(RangeInclusive<u64>, usize)>,
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs()
}

impl Diary {
    async fn run(&self) {
        self.entries.lock().unwrap().runs.push(seconds(self.clock.now()));
        sleep(secs(fastrand::choice([0, 0, 40, LONGEST_RUN]).unwrap())).await;
    }

    fn note_setback(&self, text: &str) {
        let Some((_, which)) = text.split_once("missed its run") else { return };
        let words = which.split(' ').map(|word| word.trim_end_matches(':'));
        let times: Vec<_> = words.flat_map(humantime::parse_rfc3339).map(seconds).collect();
        let mut entries = self.entries.lock().unwrap();
        let stay = entries.stays.len();
        entries.missed.push((times[0]..=times[times.len() - 1], stay));
    }

    async fn jump_about(&self, rng: &mut Rng) {
        for _ in 0..10 {
            let (from, longest) = (self.clock.now(), rng.choice([30, 900, 900]).unwrap());
            sleep(secs(rng.u64(1..longest))).await;
            let (now, mut entries) = (self.clock.now(), self.entries.lock().unwrap());
            entries.stays.push(seconds(from)..=seconds(now));
            let farthest = rng.choice([10, 200, 3000, 86_400, 3 * 365 * 86_400]).unwrap();
            let by = secs(rng.u64(2..farthest));
            // A wrong clock is mostly put right again.
            let earlier = *rng.choice(&entries.stays).unwrap().end() + rng.u64(0..600);
            let earlier = SystemTime::UNIX_EPOCH + secs(earlier);
            self.clock.set(rng.choice([now + by, now - by, earlier]).unwrap());
        }
    }
}

impl Entries {
    fn judge(&self) -> Result<(), String> {
        let mut ran = Vec::new();
        for run in &self.runs {
            // A step back of less than a second is not waited out.
            let instant = (run + 1) / INTERVAL * INTERVAL;
            if *run > instant + MOST_JITTER + 60 || ran.contains(&instant) {
                return Err(format!("the run at {run} is too late, or the second of its instant"));
            }
            ran.push(instant);
        }
        let lasted = |stay: &RangeInclusive<u64>| stay.end() - stay.start() > NOTICED;
        for (position, stay) in self.stays.iter().enumerate().filter(|(_, stay)| lasted(stay)) {
            let earlier = &self.stays[..position];
            let left = earlier.last().filter(|it| lasted(it)).map_or(*stay.start(), |it| *it.end());
            // A jump may pass a million instants, so those at its ends stand for all.
            let jumped = || instants(left, *stay.start());
            let ticked = instants(*stay.start(), stay.end() - NOTICED);
            for instant in jumped().take(3).chain(jumped().rev().take(3)).chain(ticked) {
                // That the clock once jumped far over an instant is no reason to miss it now.
                let was_near = |it: &RangeInclusive<u64>| {
                    (*it.start()..it.end() + 2 * INTERVAL).contains(&instant)
                };
                let is_new = stay.contains(&instant) && !earlier.iter().any(was_near);
                let mut reports =
                    self.missed.iter().filter(|(_, when)| !is_new || *when >= position);
                if !ran.contains(&instant) && !reports.any(|(missed, _)| missed.contains(&instant))
                {
                    return Err(format!("{instant} was lost without a word in stay {position}"));
                }
            }
        }
        Ok(())
    }
}

/// Those after `from`, up to `to`.
fn instants(from: u64, to: u64) -> impl DoubleEndedIterator<Item = u64> {
    (from / INTERVAL + 1..=to / INTERVAL).map(|number| number * INTERVAL)
}

async fn play(seed: u64) -> Arc<Diary> {
    fastrand::seed(seed);
    let mut rng = Rng::with_seed(seed);
    let clock = WallClock::at(utc("2027-01-04 12:00") + secs(rng.u64(0..INTERVAL)));
    let diary = Arc::new(Diary { clock: clock.clone(), entries: Mutex::default() });
    let (listener, jitter) = (diary.clone(), secs(rng.choice([0, MOST_JITTER]).unwrap()));
    let builder = Job::builder(diary.clone(), jitter).wall_clock(clock).on_event(move |event| {
        if let Event::Setback { failure, .. } = event {
            listener.note_setback(&failure.to_string());
        }
    });
    let builder = builder.stop_timeout(secs(2 * LONGEST_RUN));
    builder.scope(async |_| diary.jump_about(&mut rng).await).await.unwrap();
    diary
}

#[test]
fn no_instant_runs_twice_and_none_is_lost_without_a_setback() {
    let runtime = runtime_for(Pace::Timed);
    for seed in seeds(200) {
        let diary = runtime.block_on(play(seed));
        let entries = diary.entries.lock().unwrap();
        entries.judge().unwrap_or_else(|broken| panic!("seed {seed}: {broken}\n{entries:?}"));
    }
}
