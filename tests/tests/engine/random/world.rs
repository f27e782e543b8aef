//! The record of one run: a span for each piece of the user's code.

use std::fmt;
use std::future::pending;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use lifespan::{BoxError, Error, Handle};
use tokio::sync::Notify;
use tokio::task;
use tokio::time::Instant;

use super::case::{Act, Case, Then};
use super::tables::Nested;
use super::wait;

pub struct World {
    pub case: Case,
    began: Instant,
    record: Mutex<Record>,
    holds: Mutex<Vec<(Handle<'static, Nested>, Open)>>,
    pub torn_down: Notify,
}

#[derive(Default)]
pub struct Record {
    clock: usize,
    pub spans: Vec<Span>,
    /// For each copy of a task: its step, its tokio task, and how many runs it has begun.
    runs: Vec<(usize, task::Id, usize)>,
    /// When the test asked for the stop, if it got to.
    pub stop_began: Option<Duration>,
    pub ended: Moment,
    pub result: Option<Result<(), Error>>,
}

/// `order` tells apart what happens at the same instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Moment {
    order: usize,
    pub at: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub step: usize,
    /// Which of a task's `workers`.
    pub copy: usize,
    /// For a task, which of that copy's runs, or which of its questions to the store.
    pub attempt: usize,
    pub job: Job,
    /// What a claim asks for, since the epoch.
    pub instant: Duration,
    pub began: Moment,
    pub ended: Moment,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    Start,
    Check,
    /// One question to a task's store.
    Claim,
    Drain,
    Release,
    Drop,
    Defer,
    /// A task or a helper until it is told to stop, and then after that.
    Run,
    Stop,
    /// A run's child, from the call of `Handle::spawn`; and the moment that it is told to stop.
    Spawned,
    SpawnedTold,
    /// This step's value is in the hands of the step that takes it.
    Taken,
    Hold,
    Body,
    /// A `once` task beside the random struct, which shows that the start completed.
    Ready,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Unfinished,
    Worked,
    Failed,
    Panicked,
    Cancelled,
}

/// Ends its span when it is dropped.
pub struct Open(Arc<World>, usize, Outcome);

impl World {
    pub fn new(case: Case) -> Arc<Self> {
        let (record, holds, torn_down) = Default::default();
        Arc::new(Self { case, began: Instant::now(), record, holds, torn_down })
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    fn now(&self, record: &mut Record) -> Moment {
        record.clock += 1;
        Moment { order: record.clock, at: self.began.elapsed() }
    }

    pub fn begin(self: &Arc<Self>, step: usize, attempt: usize, job: Job) -> Open {
        self.begin_in_copy(step, 0, attempt, job)
    }

    pub fn begin_in_copy(
        self: &Arc<Self>,
        step: usize,
        copy: usize,
        attempt: usize,
        job: Job,
    ) -> Open {
        let mut record = self.record();
        let began = self.now(&mut record);
        let (instant, outcome) = (Duration::ZERO, Outcome::Unfinished);
        record.spans.push(Span { step, copy, attempt, job, instant, began, ended: began, outcome });
        Open(self.clone(), record.spans.len() - 1, Outcome::Cancelled)
    }

    pub fn attempts(&self, step: usize) -> usize {
        self.count(step, Job::Start)
    }

    pub fn count(&self, step: usize, job: Job) -> usize {
        self.record().spans.iter().filter(|span| (span.step, span.job) == (step, job)).count()
    }

    /// Numbers the calling copy of a task, and the run that it is beginning.
    pub fn next_run(&self, step: usize) -> (usize, usize) {
        let runs = &mut self.record().runs;
        let mut copy = 0;
        for (_, id, begun) in runs.iter_mut().filter(|(of, ..)| *of == step) {
            if *id == task::id() {
                *begun += 1;
                return (copy, *begun - 1);
            }
            copy += 1;
        }
        runs.push((step, task::id(), 1));
        (copy, 0)
    }

    pub fn stop_begins(&self) {
        self.record().stop_began = Some(self.began.elapsed());
    }

    pub async fn wait_for_the_teardown(&self) {
        let torn_down = tokio::time::timeout(self.case.pace.never(), self.torn_down.notified());
        assert!(torn_down.await.is_ok(), "the teardown never ended\n{self}");
    }

    pub fn end(&self, result: Option<Result<(), Error>>) {
        let mut record = self.record();
        (record.ended, record.result) = (self.now(&mut record), result);
    }

    pub fn keep(&self, handle: Handle<'static, Nested>, span: Open) {
        self.holds.lock().unwrap().push((handle, span));
    }

    pub fn take_holds(&self) -> Vec<Handle<'static, Nested>> {
        self.holds.lock().unwrap().drain(..).map(|(handle, _span)| handle).collect()
    }
}

impl Open {
    pub fn asking_for(self, instant: Duration) -> Self {
        self.0.record().spans[self.1].instant = instant;
        self
    }

    pub async fn perform(self, act: Act) -> Result<(), BoxError> {
        wait(act.takes).await;
        if act.then == Then::Hangs {
            pending::<()>().await;
        }
        self.conclude(act)
    }

    pub fn conclude(mut self, act: Act) -> Result<(), BoxError> {
        self.2 = match act.then {
            Then::Fails => Outcome::Failed,
            Then::Panics => Outcome::Panicked,
            _ => Outcome::Worked,
        };
        match self.2 {
            Outcome::Failed => Err("it broke".into()),
            // Unlike `panic!`, this prints nothing.
            Outcome::Panicked => resume_unwind(Box::new("it blew up")),
            _ => Ok(()),
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let mut record = self.0.record();
        let ended = self.0.now(&mut record);
        record.spans[self.1] = Span { ended, outcome: self.2, ..record.spans[self.1] };
    }
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Case { seed, ending, stop_after, stop_timeout, wall_clock, steps, .. } = &self.case;
        writeln!(f, "seed {seed}: {ending:?} after {stop_after:?}, with {stop_timeout:?} to stop")?;
        writeln!(f, "the wall clock began at {wall_clock:?}")?;
        steps.iter().enumerate().try_for_each(|(id, spec)| writeln!(f, "s{id}: {spec:?}"))?;
        let record = self.record();
        record.spans.iter().try_for_each(|span| writeln!(f, "{span}"))?;
        write!(f, "at {:?}: {:?}", record.ended.at, record.result)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step, copy, attempt, job, instant, began, ended, outcome } = self;
        let copy = "'".repeat(*copy);
        write!(
            f,
            "{job:?} of s{step}{copy}#{attempt} ({:?} to {:?}, {outcome:?})",
            began.at, ended.at
        )?;
        if *job == Job::Claim { write!(f, " for {instant:?}") } else { Ok(()) }
    }
}
