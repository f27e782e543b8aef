//! Stands in for the outside world: it records each step that a struct takes, and makes it behave
//! as the test has said.

use std::collections::{HashMap, VecDeque};
use std::future::pending;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use lifespan::{BoxError, Builder, Error, Lifespan, Stop};
use tokio::sync::Notify;
use tokio::time::{Instant, advance, sleep};
use tracing::level_filters::LevelFilter;

/// So requests have until 12 s after the stop begins, tasks until 16 s, and releases until 20 s.
pub const STOP_TIMEOUT: Duration = secs(20);

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Starts, and stops 10 s later.
pub async fn up_and_down<A: Lifespan>(builder: impl Into<Builder<A>>) -> Result<(), Error> {
    builder.into().stop_timeout(STOP_TIMEOUT).scope(async |_| sleep(secs(10)).await).await
}

/// Each failure as `field action kind`, as often as it happened.
#[track_caller]
pub fn failures<T>(result: &Result<T, Error>) -> Vec<String> {
    let Err(error) = result else { return Vec::new() };
    let describe = |failure: &lifespan::Failure| {
        format!("{} {} {:?}", failure.field().unwrap_or("-"), failure.action(), failure.kind())
    };
    error.failures().iter().flat_map(|failure| vec![describe(failure); failure.count()]).collect()
}

#[track_caller]
pub fn report<T>(result: Result<T, Error>) -> String {
    result.err().expect("the run should have failed").to_string()
}

/// Without a subscriber, every failure is written to stderr, past the test harness.
pub fn silence_the_log() {
    let silent = tracing_subscriber::fmt()
        .with_max_level(LevelFilter::WARN)
        .with_writer(std::io::sink)
        .finish();
    let _ = tracing::subscriber::set_global_default(silent);
}

#[derive(Clone, Copy, Debug)]
pub enum Act {
    Works,
    Fails,
    Panics,
    Hangs,
    /// Works, after this many milliseconds.
    Takes(u64),
    FailsAfter(u64),
    /// Holds its thread until [`Script::unblock`].
    Blocks,
}

#[derive(Clone, Copy)]
pub struct Script(&'static Stage);

struct Stage {
    began: Instant,
    acts: Mutex<HashMap<String, VecDeque<Act>>>,
    events: Mutex<Vec<(Duration, String)>>,
    recorded: Notify,
    threads: Mutex<Threads>,
    unblocked: Condvar,
}

#[derive(PartialEq)]
enum Threads {
    Running,
    Blocked,
    Unblocked,
}

impl Script {
    pub fn new() -> Self {
        silence_the_log();
        Self(Box::leak(Box::new(Stage {
            began: Instant::now(),
            acts: Mutex::default(),
            events: Mutex::default(),
            recorded: Notify::new(),
            threads: Mutex::new(Threads::Running),
            unblocked: Condvar::new(),
        })))
    }

    /// What `step` does the next time that has no act yet. After its acts, it works.
    pub fn on(self, step: &str, act: Act) -> Self {
        self.0.acts.lock().unwrap().entry(step.to_owned()).or_default().push_back(act);
        self
    }

    pub fn note(self, event: impl Into<String>) {
        self.0.events.lock().unwrap().push((self.0.began.elapsed(), event.into()));
        self.0.recorded.notify_waiters();
    }

    /// A step that is dropped before its end is noted as cancelled.
    pub async fn step(self, step: &str) -> Result<(), BoxError> {
        let mut unfinished = Unfinished(self, Some(step));
        let act = self.begin(step);
        match act {
            Act::Hangs => pending().await,
            Act::Takes(time) | Act::FailsAfter(time) => sleep(Duration::from_millis(time)).await,
            _ => {}
        }
        unfinished.1 = None;
        self.end(act)
    }

    pub fn step_on_thread(self, step: &str) -> Result<(), BoxError> {
        self.end(self.begin(step))
    }

    /// A task that watches its stop.
    pub async fn work(self, name: &str, stop: Stop) -> Result<(), BoxError> {
        self.step(&format!("run {name}")).await?;
        stop.await;
        self.step(&format!("stop {name}")).await
    }

    /// Its drop is the step `drop {name}`.
    pub fn value(self, name: &'static str) -> Value {
        Value { script: self, name }
    }

    fn begin(self, step: &str) -> Act {
        self.note(step);
        let mut acts = self.0.acts.lock().unwrap();
        acts.get_mut(step).and_then(VecDeque::pop_front).unwrap_or(Act::Works)
    }

    fn end(self, act: Act) -> Result<(), BoxError> {
        match act {
            Act::Fails | Act::FailsAfter(_) => return Err("it broke".into()),
            Act::Panics => panic!("it blew up"),
            Act::Blocks => self.block(),
            _ => {}
        }
        Ok(())
    }

    fn block(self) {
        let mut threads = self.0.threads.lock().unwrap();
        *threads = Threads::Blocked;
        self.0.recorded.notify_waiters();
        let blocked = |threads: &mut Threads| *threads == Threads::Blocked;
        drop(self.0.unblocked.wait_timeout_while(threads, secs(120), blocked));
    }

    pub fn unblock(self) {
        *self.0.threads.lock().unwrap() = Threads::Unblocked;
        self.0.unblocked.notify_all();
    }

    pub async fn until_blocked(self) {
        self.until(|| *self.0.threads.lock().unwrap() == Threads::Blocked).await;
    }

    /// A paused clock stands still while a thread works, so this moves it while one is blocked.
    pub async fn despite_blocking<T>(self, run: impl Future<Output = T>) -> T {
        let clock = async {
            loop {
                self.until_blocked().await;
                advance(Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            biased;
            output = run => output,
            never = clock => never,
        }
    }

    pub async fn until_seen(self, event: &str) {
        // In real time, since a paused clock does not wait for a thread that the engine has left.
        let (give_up, given_up) = tokio::sync::oneshot::channel::<()>();
        let (_waiting, done) = std::sync::mpsc::channel::<()>();
        std::thread::spawn(move || (done.recv_timeout(secs(60)), drop(give_up)));
        tokio::select! {
            () = self.until(|| self.count(event) > 0) => {}
            _ = given_up => panic!("`{event}` never came: {}", self.timeline()),
        }
    }

    async fn until(self, condition: impl Fn() -> bool) {
        loop {
            let recorded = self.0.recorded.notified();
            if condition() {
                return;
            }
            recorded.await;
        }
    }

    pub fn forget(self) {
        self.0.events.lock().unwrap().clear();
    }

    /// What has happened, as `a, b, c`.
    pub fn events(self) -> String {
        let events = self.0.events.lock().unwrap();
        events.iter().map(|(_, event)| event.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// The same with the time, to 10 ms, wherever that has moved on: `a, b; 1.5s c`.
    pub fn timeline(self) -> String {
        let (mut text, mut last) = (String::new(), 0);
        for (at, event) in self.0.events.lock().unwrap().iter() {
            let now = at.as_millis() / 10;
            let (separator, time) = match std::mem::replace(&mut last, now) == now {
                true => (", ", String::new()),
                false => ("; ", format!("{}s ", now as f64 / 100.0)),
            };
            text += &format!("{}{time}{event}", if text.is_empty() { "" } else { separator });
        }
        text
    }

    pub fn times(self, event: &str) -> Vec<Duration> {
        let events = self.0.events.lock().unwrap();
        events.iter().filter(|(_, seen)| seen == event).map(|(at, _)| *at).collect()
    }

    pub fn count(self, event: &str) -> usize {
        self.times(event).len()
    }

    pub fn elapsed(self) -> Duration {
        self.0.began.elapsed()
    }
}

struct Unfinished<'s>(Script, Option<&'s str>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.1.iter().for_each(|step| self.0.note(format!("{step} cancelled")));
    }
}

pub struct Value {
    script: Script,
    pub name: &'static str,
}

impl Drop for Value {
    fn drop(&mut self) {
        let _ = self.script.step_on_thread(&format!("drop {}", self.name));
    }
}
