//! A random struct, what each of its expressions will do, and how the run will end.

use std::time::Duration;

use fastrand::Rng;

use crate::script::secs;

pub const MOST_STEPS: usize = 50;

/// 2027-01-04 12:10 in UTC, since the epoch.
const TEN_PAST_NOON: Duration = secs(1_799_064_600);

/// Values of `at` and `zone`, and the time between their instants around [`TEN_PAST_NOON`]. Those
/// with a zone would not fire at that hour without it.
pub const CALENDARS: [(&str, Option<&str>, Duration); 3] = [
    ("*/2 * 12 * * *", None, secs(2)),
    ("*/3 * 13 * * MON", Some("Europe/Berlin"), secs(3)),
    ("*/5 * 17 4 * *", Some("Asia/Kolkata"), secs(5)),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Timed,
    /// Nothing takes time or hangs.
    Instant,
}

#[derive(Debug)]
pub struct Case {
    pub seed: u64,
    pub pace: Pace,
    /// In declaration order, each mount before its fields. The first is the outermost mount.
    pub steps: Vec<Spec>,
    pub ending: Ending,
    pub stop_after: Duration,
    pub stop_timeout: Duration,
    /// What the wall clock shows as the run begins, since the epoch.
    pub wall_clock: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Trigger,
    BodyReturns,
    Shutdown,
    DroppedFuture,
    DroppedRunning,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    Input,
    #[default]
    Resource,
    Hook,
    Task,
    Mount,
}

/// One field. Other fields are named by their position in [`Case::steps`].
#[derive(Debug, Default)]
pub struct Spec {
    pub role: Role,
    pub parent: Option<usize>,
    pub mentions: Vec<usize>,
    pub after: Vec<usize>,
    pub takes: Option<usize>,
    /// A later field takes this one.
    pub taken: bool,
    pub underscored: bool,
    pub off: bool,
    pub blocking: bool,
    pub retries: usize,
    pub degrades: bool,
    /// By attempt; a few more work. A hook without any has no `on_startup`.
    pub starts: Vec<Act>,
    pub check: Option<Act>,
    pub drain: Option<Act>,
    pub release: Option<Act>,
    pub drop: Option<Act>,
    pub defer: Option<Act>,
    /// A task, or a resource's helper.
    pub worker: Option<Worker>,
    pub schedule: Schedule,
    /// What each run of a task hands to `Handle::spawn`, to do once it is told to stop.
    pub spawned: Option<Act>,
    pub hold: Option<Hold>,
    /// A mount's fields, and their order.
    pub fields: Vec<usize>,
    pub concurrent: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Worker {
    /// Hangs, unless it is periodic or is to die before the stop.
    pub run: Act,
    /// What it does when it is told to stop, if it listens.
    pub stop: Option<Act>,
}

/// When a task runs, and how many copies of it.
#[derive(Debug, Default)]
pub struct Schedule {
    /// The value of `every`, or the time between the instants of `at`.
    pub interval: Option<Duration>,
    /// A position in [`CALENDARS`].
    pub at: Option<usize>,
    pub first_after: Option<Duration>,
    pub jitter: Option<Duration>,
    pub timeout: Option<Duration>,
    /// What the store does with each question, over and over. Empty without `claim`.
    pub answers: Vec<Answer>,
    pub workers: Option<usize>,
    pub restarts: bool,
    pub skips: bool,
    pub stops_early: bool,
    /// It listens through `Handle::stopping`, and does not mention `stop`.
    pub asks_its_handle: bool,
    /// What the runs do before they settle on [`Worker::run`]. Each copy skips one more of these.
    pub first_runs: Vec<Act>,
}

#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub act: Act,
    /// If the act works.
    pub grants: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    Brief,
    /// Until the run has given its result.
    Overstays,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Act {
    pub takes: Duration,
    pub then: Then,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Then {
    #[default]
    Works,
    Fails,
    Panics,
    Hangs,
}

impl Case {
    pub fn random(seed: u64, pace: Pace) -> Self {
        let mut rng = Rng::with_seed(seed);
        let most = rng.choice([5, 10, 20, MOST_STEPS]).unwrap();
        let size = rng.usize(2..=most);
        // Apart, so that a teardown full of faults is not hidden behind a start that fails.
        let start_faults = rng.choice([0.0, 0.0, 0.5, 2.0]).unwrap() / size as f32;
        let stop_faults = rng.choice([0.0, 0.05, 0.5]).unwrap();
        let mut dice = Dice { rng, pace, start_faults, stop_faults, steps: Vec::new() };
        dice.steps.push(Spec {
            role: Role::Mount,
            starts: vec![Act::default()],
            ..Spec::default()
        });
        dice.fill(0, size);

        use Ending::*;
        let endings = [Trigger, Trigger, BodyReturns, Shutdown, DroppedFuture, DroppedRunning];
        let (stop_after, stop_timeout) = match pace {
            Pace::Timed => {
                let latest = dice.rng.choice([1, 100 * size as u64, 20_000]).unwrap();
                let stop_timeout = dice.rng.choice([0, 2, 10, 10]).unwrap();
                (dice.rng.u64(0..latest) / 50 * 50, secs(stop_timeout))
            }
            Pace::Instant => (dice.rng.u64(0..3), secs(100)),
        };
        Self {
            seed,
            pace,
            ending: dice.rng.choice(endings).unwrap(),
            stop_after: Duration::from_millis(stop_after),
            stop_timeout,
            wall_clock: TEN_PAST_NOON + Duration::from_millis(50 * dice.rng.u64(0..100)),
            steps: dice.steps,
        }
    }

    pub fn drops_its_result(&self) -> bool {
        matches!(self.ending, Ending::DroppedFuture | Ending::DroppedRunning)
    }

    /// As failures name it.
    pub fn path(&self, step: usize) -> String {
        let Spec { parent, underscored, .. } = self.steps[step];
        let name = format!("{}s{step}", if underscored { "_" } else { "" });
        parent.map_or(name.clone(), |parent| format!("{}.{name}", self.path(parent)))
    }
}

impl Schedule {
    pub fn is_claimed(&self) -> bool {
        !self.answers.is_empty()
    }

    /// Its runs are at instants of the wall clock, and do not count from its launch.
    pub fn has_instants(&self) -> bool {
        self.at.is_some() || self.is_claimed()
    }

    pub fn answer(&self, question: usize) -> Answer {
        self.answers[question % self.answers.len()]
    }

    pub fn survives_a_failure(&self) -> bool {
        self.restarts || self.skips
    }

    /// The most by which `jitter` delays a run.
    pub fn longest_delay(&self) -> Duration {
        self.jitter.min(self.interval).unwrap_or_default()
    }
}

impl Spec {
    pub fn needs(&self) -> impl Iterator<Item = usize> {
        self.mentions.iter().chain(&self.after).chain(&self.takes).copied()
    }

    pub fn listens(&self) -> bool {
        self.worker.is_some_and(|worker| worker.stop.is_some())
    }

    pub fn mentions_stop(&self) -> bool {
        self.listens() && !self.schedule.asks_its_handle
    }

    fn may_take(&self) -> bool {
        let Schedule { interval, workers, restarts, .. } = self.schedule;
        match self.role {
            Role::Resource => self.retries == 0 && !self.degrades && !self.blocking,
            Role::Task => {
                self.mentions_stop() && interval.is_none() && workers.is_none() && !restarts
            }
            Role::Mount => true,
            Role::Input | Role::Hook => false,
        }
    }

    fn may_be_taken(&self) -> bool {
        let has_a_value = matches!(self.role, Role::Input | Role::Resource);
        has_a_value && !self.taken && !self.degrades && !self.blocking
    }

    fn borrows_after_its_start(&self) -> bool {
        self.degrades || self.check.is_some() || self.defer.is_some() || self.worker.is_some()
    }
}

struct Dice {
    rng: Rng,
    pace: Pace,
    start_faults: f32,
    stop_faults: f32,
    steps: Vec<Spec>,
}

impl Dice {
    /// Gives the mount fields until there are `size` steps in all.
    fn fill(&mut self, mount: usize, size: usize) {
        use Role::*;
        self.steps[mount].concurrent = self.rng.bool();
        while self.steps.len() < size {
            let roles = [Input, Resource, Resource, Resource, Resource, Hook, Task, Task, Mount];
            let role = self.rng.choice(roles).unwrap();
            let (id, mut spec) = (self.steps.len(), self.field(mount, role));
            if spec.may_take() && self.chance(0.2) {
                spec.takes = self.give_away(mount, &spec);
            }
            self.steps.push(spec);
            self.steps[mount].fields.push(id);
            if role == Mount {
                let child_ends = size.min(id + self.rng.usize(1..10));
                self.fill(id, child_ends);
            }
        }
    }

    fn field(&mut self, mount: usize, role: Role) -> Spec {
        let mut spec = Spec { role, parent: Some(mount), ..Spec::default() };
        if role == Role::Input {
            spec.drop = self.maybe(0.1, Self::drop_act);
            return spec;
        }
        for _ in 0..self.rng.usize(0..3) {
            let Some(&earlier) = self.rng.choice(&self.steps[mount].fields) else { break };
            let earlier_role = self.steps[earlier].role;
            match earlier_role {
                Role::Task => {}
                _ if self.steps[earlier].taken => {}
                Role::Hook => spec.after.push(earlier),
                _ if self.chance(0.2) => spec.after.push(earlier),
                _ => spec.mentions.push(earlier),
            }
        }
        spec.off = self.chance(0.05);
        match role {
            Role::Resource => self.resource(&mut spec),
            Role::Hook => {
                spec.starts.extend(self.maybe(0.6, Self::start_act));
                spec.drain = self.maybe(0.5, Self::stop_act);
                let has_a_release = spec.drain.is_none() || self.rng.bool();
                spec.release = has_a_release.then(|| self.stop_act());
            }
            Role::Task => self.task(&mut spec),
            _ => spec.starts.push(self.start_act()),
        }
        spec
    }

    fn resource(&mut self, spec: &mut Spec) {
        spec.underscored = self.chance(0.1);
        spec.retries = if self.chance(0.15) { self.rng.usize(1..3) } else { 0 };
        spec.degrades = self.chance(0.1);
        let setbacks = self.rng.usize(0..=spec.retries + 2 * usize::from(spec.degrades));
        // Backoff takes real time.
        let setbacks = if self.pace == Pace::Timed { setbacks } else { 0 };
        spec.starts = (0..setbacks).map(|_| self.act(1.0)).collect();
        spec.starts.push(self.start_act());
        spec.check = self.maybe(0.2, Self::start_act);
        spec.release = self.maybe(0.8, Self::stop_act);
        spec.drop = self.maybe(0.05, Self::drop_act);
        spec.blocking = spec.drop.is_none() && self.chance(0.02);
        if spec.blocking {
            // A thread cannot hang, which is how a recovery that never succeeds is ended.
            spec.check = spec.check.filter(|_| !spec.degrades);
            let acts = spec.starts.iter_mut().chain(&mut spec.check).chain(&mut spec.release);
            acts.for_each(|act| *act = act.without_waiting());
        } else {
            spec.defer = self.maybe(0.2, Self::stop_act);
            spec.worker = self.maybe(0.2, |dice| dice.worker(1.0));
        }
    }

    fn task(&mut self, spec: &mut Spec) {
        let mut worker = self.worker(0.8);
        let mut schedule = self.maybe(0.35, Self::periodic).unwrap_or_default();
        if schedule.interval.is_some() {
            worker.run = self.start_act();
            worker.stop = worker.stop.filter(|_| self.rng.bool());
        }
        schedule.restarts = self.chance(0.25);
        let would_skip = schedule.at.is_some() || (schedule.interval.is_some() && self.rng.bool());
        schedule.skips = would_skip && !schedule.restarts;
        let survives = schedule.survives_a_failure();
        let first_runs = if survives { self.rng.usize(0..5) } else { 0 };
        let workers = self.maybe(0.15, |dice| dice.rng.usize(1..4));
        spec.schedule = Schedule {
            workers: workers.filter(|_| !schedule.is_claimed()),
            stops_early: self.chance(0.2),
            asks_its_handle: worker.stop.is_some() && self.chance(0.25),
            first_runs: (0..first_runs).map(|_| self.act(0.7)).collect(),
            ..schedule
        };
        spec.worker = Some(worker);
        spec.spawned = match survives {
            true => self.maybe(0.4, |dice| dice.act(0.3)),
            false => self.maybe(0.2, Self::stop_act),
        };
        let overstays = self.pace == Pace::Timed && self.chance(0.5);
        spec.hold = self.maybe(0.1, |_| if overstays { Hold::Overstays } else { Hold::Brief });
    }

    /// The keys that only a periodic task has, in the combinations that the macro accepts.
    fn periodic(&mut self) -> Schedule {
        let questions = if self.chance(0.35) { self.rng.usize(1..6) } else { 0 };
        let answer = |_| Answer { act: self.act(0.3), grants: self.chance(0.7) };
        let answers = (0..questions).map(answer).collect();
        let mut schedule = Schedule { answers, ..Schedule::default() };
        if self.pace == Pace::Instant {
            return Schedule { interval: Some(Duration::from_millis(1)), ..schedule };
        }
        schedule.at = self.maybe(0.3, |dice| dice.rng.usize(..CALENDARS.len()));
        let every = self.millis([700, 2000, 5000]);
        schedule.interval = Some(schedule.at.map_or(every, |at| CALENDARS[at].2));
        if !schedule.has_instants() {
            schedule.first_after = self.maybe(0.3, |dice| dice.millis([0, 300, 3000]));
        }
        schedule.jitter = self.maybe(0.3, |dice| dice.millis([100, 500, 60_000]));
        schedule.timeout = self.maybe(0.3, |dice| dice.millis([100, 1500, 4000]));
        schedule
    }

    fn millis(&mut self, choices: [u64; 3]) -> Duration {
        Duration::from_millis(self.rng.choice(choices).unwrap())
    }

    /// Chooses a field of the mount for `taker`, and strips it of what a taken field cannot have.
    fn give_away(&mut self, mount: usize, taker: &Spec) -> Option<usize> {
        let siblings = &self.steps[mount].fields;
        let id = *self.rng.choice(siblings)?;
        let mut borrowers = siblings.iter().map(|sibling| &self.steps[*sibling]);
        let stays_borrowed = taker.mentions.contains(&id)
            || borrowers.any(|it| it.mentions.contains(&id) && it.borrows_after_its_start());
        if stays_borrowed || !self.steps[id].may_be_taken() {
            return None;
        }
        // With a `Drop`, so that the record shows what became of the value.
        let drop = self.drop_act();
        let spec = &mut self.steps[id];
        (spec.taken, spec.check, spec.release, spec.drop) = (true, None, None, Some(drop));
        Some(id)
    }

    fn worker(&mut self, listens: f32) -> Worker {
        let mut run = self.start_act();
        if run.then == Then::Works {
            run.then = Then::Hangs;
        }
        run.takes *= 10;
        Worker { run, stop: self.maybe(listens, Self::stop_act) }
    }

    fn start_act(&mut self) -> Act {
        self.act(self.start_faults)
    }

    fn stop_act(&mut self) -> Act {
        self.act(self.stop_faults)
    }

    fn drop_act(&mut self) -> Act {
        let then = if self.chance(self.stop_faults) { Then::Panics } else { Then::Works };
        Act { takes: Duration::ZERO, then }
    }

    /// Times are multiples of 50 ms, so that many things happen at the same instant.
    fn act(&mut self, faults: f32) -> Act {
        let fault = self.rng.choice([Then::Fails, Then::Panics, Then::Hangs]).unwrap();
        let act = Act {
            takes: Duration::from_millis(self.rng.choice([0, 0, 0, 50, 100, 1000]).unwrap()),
            then: if self.chance(faults) { fault } else { Then::Works },
        };
        if self.pace == Pace::Timed { act } else { act.without_waiting() }
    }

    fn chance(&mut self, chance: f32) -> bool {
        self.rng.f32() < chance
    }

    fn maybe<T>(&mut self, chance: f32, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.chance(chance).then(|| make(self))
    }
}

impl Act {
    fn without_waiting(self) -> Self {
        let then = if self.then == Then::Hangs { Then::Fails } else { self.then };
        Self { takes: Duration::ZERO, then }
    }
}
