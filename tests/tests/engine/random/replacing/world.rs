//! The ledger of one run: each value, who uses it, and whether it has been released.

use std::fmt;
use std::future::pending;
use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use lifespan::BoxError;
use tokio::time::{Instant, sleep};

use super::super::case::Pace;
use super::case::Case;

pub struct World {
    pub case: Case,
    began: Instant,
    ledger: Mutex<Ledger>,
}

pub struct Ledger {
    rng: Rng,
    pub weather: Weather,
    pub is_stopping: bool,
    /// By [`Value::number`].
    pub values: Vec<Entry>,
    /// By field, what a mount was built from, or what a task's run in progress was given.
    pub given: Vec<Option<Sight>>,
    /// A helper has died in a field that has no `on_error`.
    pub may_stop_itself: bool,
    pub broken: Vec<String>,
    log: Vec<(Duration, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Weather {
    /// Only what `degrade` forgives goes wrong.
    Starting,
    Storm,
    Calm,
}

/// What a resource holds. It has no `Drop`, which would take a thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    pub number: usize,
    /// What `PartialEq` would compare, for plain data.
    pub content: usize,
}

/// Resources, each with its value unless that was absent.
pub type Sight = Vec<(usize, Option<Value>)>;

pub struct Entry {
    pub field: usize,
    pub built_from: Sight,
    pub users: usize,
    pub releases: usize,
    /// A handle or a task has had it.
    pub was_seen: bool,
    /// It was made by a reload that failed.
    pub was_vetoed: bool,
    /// Its use of what it was built from, until its release ends.
    pub foundation: Option<Use>,
}

/// None of these values may be released before this is dropped.
pub struct Use(&'static World, Vec<usize>);

impl World {
    /// Leaked, so that it can be an input that has no `Drop`.
    pub fn new(case: Case) -> &'static Self {
        let ledger = Mutex::new(Ledger {
            rng: Rng::with_seed(case.seed),
            weather: Weather::Starting,
            is_stopping: false,
            values: Vec::new(),
            given: vec![None; case.fields.len()],
            may_stop_itself: false,
            broken: Vec::new(),
            log: Vec::new(),
        });
        Box::leak(Box::new(Self { case, began: Instant::now(), ledger }))
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    pub fn log(&self, line: String) {
        self.ledger().log.push((self.began.elapsed(), line));
    }

    /// Notes a broken promise. A panic here would be caught by the engine.
    pub fn require(&self, holds: bool, broken: impl FnOnce() -> String) {
        if !holds {
            let broken = broken();
            self.log(format!("BROKEN: {broken}"));
            self.ledger().broken.push(broken);
        }
    }

    pub fn below(&self, bound: usize) -> usize {
        self.ledger().rng.usize(..bound)
    }

    pub fn weather(&self) -> Weather {
        self.ledger().weather
    }

    /// Whether something of the field goes wrong now. `rate` multiplies the case's chance.
    pub fn strikes(&self, field: usize, rate: f32) -> bool {
        let is_exposed = match self.weather() {
            Weather::Starting => self.case.fields[field].degrades,
            weather => weather == Weather::Storm,
        };
        is_exposed && self.ledger().rng.f32() < self.case.faults * rate
    }

    /// Times are multiples of 50 ms, so that many things happen at the same instant.
    pub async fn pause(&self) {
        match [0, 0, 50, 50, 100, 400, 1000][self.below(7)] {
            time if time > 0 && self.case.pace == Pace::Timed => {
                sleep(Duration::from_millis(time)).await;
            }
            _ => tokio::task::yield_now().await,
        }
    }

    /// One step of the field, which may take time, fail, panic or hang.
    pub async fn step(&self, field: usize, step: &str, rate: f32) -> Result<(), BoxError> {
        if self.weather() != Weather::Calm && self.below(3) == 0 {
            self.pause().await;
        }
        if !self.strikes(field, rate) {
            return Ok(());
        }
        self.log(format!("the {step} of s{field} goes wrong"));
        match self.below(4) {
            // Unlike `panic!`, this prints nothing.
            0 => resume_unwind(Box::new("it blew up")),
            1 if self.case.pace == Pace::Timed => pending().await,
            _ => Err("it broke".into()),
        }
    }

    pub fn make(&'static self, field: usize, built_from: Sight) -> Value {
        let spec = &self.case.fields[field];
        let of_mount = spec.parent.and_then(|mount| self.ledger().given[mount].clone());
        let all = [built_from.clone(), of_mount.unwrap_or_default()].concat();
        // Plain data has no release, so the end of its use could not be told.
        let foundation = (!spec.plain).then(|| self.borrow(&all));
        let mut ledger = self.ledger();
        let number = ledger.values.len();
        let content = if spec.plain { ledger.rng.usize(..2) } else { number };
        let line = format!("s{field} makes #{number} ({content}) from {}", show(&built_from));
        let (users, releases, was_seen, was_vetoed) = Default::default();
        let entry = Entry { field, built_from, users, releases, was_seen, was_vetoed, foundation };
        ledger.values.push(entry);
        drop(ledger);
        self.log(line);
        Value { number, content }
    }

    /// Gives the value's use of what it was built from, to keep until the release has ended.
    pub fn release(&self, Value { number, .. }: Value) -> Option<Use> {
        self.log(format!("#{number} is released"));
        let mut ledger = self.ledger();
        let entry = &mut ledger.values[number];
        entry.releases += 1;
        let (users, foundation) = (entry.users, entry.foundation.take());
        drop(ledger);
        self.require(users == 0, || format!("#{number} was released under {users} users"));
        foundation
    }

    /// For a step, which also sees values that are not published.
    pub fn borrow(&'static self, sight: &Sight) -> Use {
        let numbers: Vec<_> =
            sight.iter().filter_map(|(_, it)| Some(it.as_ref()?.number)).collect();
        for &number in &numbers {
            self.ledger().values[number].users += 1;
            let releases = self.ledger().values[number].releases;
            self.require(releases == 0, || format!("#{number} was reached after its release"));
        }
        Use(self, numbers)
    }

    /// For a handle or a task.
    pub fn reach(&'static self, sight: &Sight) -> Use {
        let used = self.borrow(sight);
        used.1.iter().for_each(|number| self.ledger().values[*number].was_seen = true);
        used
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.1.iter().for_each(|number| self.0.ledger().values[*number].users -= 1);
    }
}

pub fn show(sight: &Sight) -> String {
    let one = |(field, value): &(usize, Option<Value>)| match value {
        Some(value) => format!("s{field}#{}", value.number),
        None => format!("s{field} absent"),
    };
    format!("[{}]", sight.iter().map(one).collect::<Vec<_>>().join(", "))
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Case { faults, storm, calms_down, overstays, fields, .. } = &self.case;
        writeln!(f, "{storm:?} at {faults}, calms down: {calms_down}, overstays: {overstays}")?;
        fields.iter().enumerate().try_for_each(|(id, spec)| writeln!(f, "s{id}: {spec:?}"))?;
        self.ledger().log.iter().try_for_each(|(at, line)| writeln!(f, "{at:?}: {line}"))
    }
}
