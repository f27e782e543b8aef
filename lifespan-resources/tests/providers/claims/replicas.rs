//! Five processes share one task, on clocks that differ, while they are stopped and killed.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicI64;

use lifespan::{BoxError, Provider, WallClock};
use lifespan_resources::{redis, sqlx};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::*;

const EVERY_MS: i64 = 25;
const INSTANTS: i64 = 1200;

/// How far each replica's clock is ahead. The two fastest race for each instant, and the others
/// ask for it seconds after its run has ended.
const AHEAD: [Duration; 5] = {
    let seconds = Duration::from_secs;
    [seconds(4), seconds(4), seconds(2), seconds(1), seconds(0)]
};

#[tokio::test]
async fn on_postgres() {
    match env::var("TEST_STORE") {
        Ok(url) => be_a_replica(url, sqlx::postgres, |pool| sqlx::claims(pool, "notes")).await,
        Err(_) => each_instant_runs_once(Server::postgres_with_room_for(60).await).await,
    }
}

#[tokio::test]
async fn on_redis() {
    // A busy machine can outlast the usual 500 ms.
    let connect = |url| redis::connection(url).options(|it| it.set_response_timeout(None));
    match env::var("TEST_STORE") {
        Ok(url) => be_a_replica(url, connect, |store| redis::claims(store, "notes")).await,
        Err(_) => each_instant_runs_once(Server::redis().await).await,
    }
}

async fn each_instant_runs_once(server: Server) {
    let mut live = AHEAD.map(|ahead| Replica::spawn(&server, ahead));
    for replica in &live {
        replica.has_asked().await;
    }
    let first = millis(SystemTime::now() + AHEAD[0]) / EVERY_MS + 1;
    let instants = (first..first + INSTANTS).map(|n| n * EVERY_MS);

    let mut ended = Vec::new();
    // Until the slowest clock has passed the last instant. Five is odd, so each gets both signals.
    while millis(SystemTime::now()) < (first + INSTANTS) * EVERY_MS {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let (slot, signal) = (ended.len() % 5, [Signal::SIGKILL, Signal::SIGTERM][ended.len() % 2]);
        ended.push(live[slot].end(signal).await);
        live[slot] = Replica::spawn(&server, AHEAD[slot]);
        live[slot].has_asked().await;
    }
    for replica in &mut live {
        ended.push(replica.end(Signal::SIGTERM).await);
    }

    let (mut runs, mut asked) = (BTreeMap::new(), BTreeSet::new());
    let mut interrupted = BTreeSet::new();
    for (signal, journal) in &ended {
        for (event, instant) in journal {
            match &**event {
                "asks" => _ = asked.insert(*instant),
                "ran" => *runs.entry(*instant).or_insert(0) += 1,
                other => assert!(["granted", "refused"].contains(&other), "{other}"),
            }
        }
        let (event, instant) = journal.last().unwrap();
        if *signal == Signal::SIGKILL && ["asks", "granted"].contains(&&**event) {
            interrupted.insert(*instant);
        }
    }
    let doubled: Vec<_> = runs.iter().filter(|(_, count)| **count > 1).collect();
    assert!(doubled.is_empty(), "{} instants ran twice", doubled.len());
    let not_run = instants.filter(|instant| !runs.contains_key(instant));
    let (lost, missed): (BTreeSet<_>, BTreeSet<_>) = not_run.partition(|it| asked.contains(it));
    assert!(lost.is_subset(&interrupted), "lost {lost:?}, but killed in {interrupted:?}");

    let kills = ended.iter().filter(|(signal, _)| *signal == Signal::SIGKILL).count();
    let (stops, lost, missed) = (ended.len() - kills, lost.len(), missed.len());
    println!("{kills} kills, {stops} stops; of {INSTANTS} instants {lost} lost, {missed} missed");
    // On a busy machine every replica can be late for one instant, and so skip it.
    assert!(INSTANTS as usize - lost - missed > 1000);
}

struct Replica {
    child: Child,
    journal: NamedTempFile,
}

impl Replica {
    /// Runs the calling test again, in a process that finds `TEST_STORE` set.
    fn spawn(server: &Server, ahead: Duration) -> Self {
        let journal = NamedTempFile::new().unwrap();
        let child = Command::new(env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
            .env("TEST_STORE", server.url())
            .env("TEST_AHEAD", ahead.as_secs().to_string())
            .env("TEST_JOURNAL", journal.path())
            .stdout(Stdio::null())
            .spawn();
        Self { child: child.unwrap(), journal }
    }

    async fn has_asked(&self) {
        eventually(true, async || self.journal.path().metadata().unwrap().len() > 0).await;
    }

    async fn end(&mut self, signal: Signal) -> (Signal, Vec<(String, i64)>) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
        eventually(true, async || self.child.try_wait().unwrap().is_some()).await;
        assert_eq!(self.child.wait().unwrap().success(), signal == Signal::SIGTERM);
        let text = fs::read_to_string(&self.journal).unwrap();
        // A kill can cut the last line short.
        let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        let entries = lines.map(|line| line.rsplit_once(' ').unwrap());
        (signal, entries.map(|(event, at)| (event.into(), at.parse().unwrap())).collect())
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

async fn be_a_replica<P: Provider, C: Claim + 'static>(
    url: String,
    connect: fn(String) -> P,
    claims: fn(&P::Value) -> C,
) {
    #[lifespan]
    struct App<P: Provider, C: Claim + 'static> {
        #[input]
        connect: Box<dyn Fn() -> P + Send + Sync>,
        #[input]
        claims: fn(&P::Value) -> C,
        #[input]
        journal: Arc<Journal>,
        #[resource(with = connect())]
        store: P::Value,
        #[task(
            run = journal.run().await,
            every = Duration::from_millis(EVERY_MS as u64),
            claim = Recorded(claims(store), journal.clone()),
        )]
        job: Task,
    }

    // Without a subscriber, each instant that a busy machine misses would go to stderr.
    tracing_subscriber::fmt().with_writer(std::io::sink).init();
    let file = File::options().append(true).open(env::var("TEST_JOURNAL").unwrap()).unwrap();
    let journal = Arc::new(Journal { file, instant: AtomicI64::new(0) });
    let ahead = Duration::from_secs(env::var("TEST_AHEAD").unwrap().parse().unwrap());
    let mut sigterm = {
        use tokio::signal::unix::{SignalKind, signal};
        signal(SignalKind::terminate()).unwrap()
    };
    App::builder(Box::new(move || connect(url.clone())), claims, journal)
        .wall_clock(WallClock::at(SystemTime::now() + ahead))
        .scope(async |_| sigterm.recv().await)
        .await
        .unwrap();
}

/// What one process did, in a file that outlives a kill.
struct Journal {
    file: File,
    /// The newest that it asked for.
    instant: AtomicI64,
}

impl Journal {
    fn note(&self, event: &str) {
        let line = format!("{event} {}\n", self.instant.load(Ordering::SeqCst));
        (&self.file).write_all(line.as_bytes()).unwrap();
    }

    /// Takes a while, so that signals arrive during runs.
    async fn run(&self) {
        tokio::time::sleep(Duration::from_millis(10)).await;
        self.note("ran");
    }
}

struct Recorded<C>(C, Arc<Journal>);

impl<C: Claim> Claim for Recorded<C> {
    async fn claim(&self, task: &str, instant: SystemTime) -> Result<bool, BoxError> {
        let Self(claims, journal) = self;
        journal.instant.store(millis(instant), Ordering::SeqCst);
        journal.note("asks");
        let answer = claims.claim(task, instant).await;
        match &answer {
            Ok(granted) => journal.note(if *granted { "granted" } else { "refused" }),
            Err(error) => journal.note(&error.to_string()),
        }
        answer
    }
}
