//! `claim`, against a store in memory. `lifespan-resources` tests real stores with real processes.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use lifespan::{BoxError, Builder, Claim, Handle, Status, Task, WallClock, lifespan};
use tokio::time::sleep;

use crate::calendars::utc;
use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, report, secs};
use crate::spawned::logged;

#[derive(Clone)]
struct Store(Script, Arc<Mutex<HashSet<(String, SystemTime)>>>);

impl Store {
    fn new(s: Script) -> Self {
        Self(s, Arc::default())
    }

    /// Its clock shows this many seconds past noon.
    fn replica(&self, name: &'static str, seconds: u64) -> Builder<Replica> {
        let clock = WallClock::at(utc("2027-01-04 12:00") + secs(seconds));
        Replica::builder(self.0, self.clone(), name).wall_clock(clock).into()
    }
}

impl Claim for Store {
    async fn claim(&self, task: &str, instant: SystemTime) -> Result<bool, BoxError> {
        self.0.step("ask").await?;
        Ok(self.1.lock().unwrap().insert((task.to_owned(), instant)))
    }
}

#[lifespan]
struct Replica {
    #[input]
    s: Script,
    #[input]
    store: Store,
    #[input]
    name: &'static str,
    #[task(run = s.step(name).await?, every = "10m", claim = store, on_error = skip)]
    job: Task,
}

async fn live_for(replica: Builder<Replica>, seconds: u64) {
    replica.scope(async |_| sleep(secs(seconds)).await).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn replicas_whose_clocks_differ_make_each_run_once() {
    let (s, noon) = (Script::new(), utc("2027-01-04 12:00"));
    let store = Store::new(s);
    tokio::join!(
        live_for(store.replica("slow", 100), 1800),
        live_for(store.replica("fast", 107), 600)
    );
    assert_eq!(s.timeline(), "493s ask, fast; 500s ask; 1100s ask, slow; 1700s ask, slow");
    let expected = [600, 1200, 1800].map(|time| ("job".to_owned(), noon + secs(time)));
    assert_eq!(*store.1.lock().unwrap(), HashSet::from(expected));
}

#[tokio::test(start_paused = true)]
async fn a_restart_that_falls_on_an_instant_neither_loses_nor_doubles_its_run() {
    let store = Store::new(Script::new());
    let lines = logged(async {
        for (name, seconds) in [("too late", 61), ("in time", 20), ("again", 30)] {
            live_for(store.replica(name, seconds), 1).await;
        }
    });
    assert_eq!(lines.await, Vec::<String>::new());
    assert_eq!(store.0.events(), "ask, in time, ask");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_fails_once_is_asked_again() {
    let s = Script::new().on("ask", Fails).on("ask", Hangs);
    live_for(Store::new(s).replica("job", 590), 60).await;
    assert_eq!(s.events(), "ask, ask, ask cancelled, ask, job");
}

#[tokio::test(start_paused = true)]
async fn while_the_store_is_away_runs_are_skipped_and_health_says_so() {
    let s = (0..6).fold(Script::new(), |s, _| s.on("ask", Hangs));
    let body = async |app: Handle<'_, Replica>| {
        for (wait, status, runs) in [(100, Status::Degraded, 0), (600, Status::Up, 1)] {
            sleep(secs(wait)).await;
            assert_eq!(
                (Handle::health(&app).await.status("job"), s.count("job")),
                (Some(status), runs)
            );
        }
    };
    let lines =
        logged(async { Store::new(s).replica("job", 590).scope(body).await.unwrap() }).await;
    assert_eq!(lines.len(), 2, "{lines:#?}");
    assert!(lines[1].contains("skipping the run at 2027-01-04T12:10:00Z"), "{lines:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_over_once_another_replica_has_the_next_run() {
    let store = Store::new(Script::new().on("job", Fails));
    store.1.lock().unwrap().insert(("job".into(), utc("2027-01-04 12:20")));
    let body = async |app: Handle<'_, Replica>| {
        for (wait, status) in [(100, Status::Degraded), (600, Status::Up)] {
            sleep(secs(wait)).await;
            assert_eq!(Handle::health(&app).await.status("job"), Some(status));
        }
    };
    store.replica("job", 590).scope(body).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_stop_waits_for_a_claim_and_for_its_run() {
    let s = Script::new().on("ask", Takes(1500)).on("job", Takes(1500));
    live_for(Store::new(s).replica("job", 590), 11).await;
    assert_eq!((&*s.timeline(), s.elapsed()), ("10s ask; 11.5s job", secs(13)));
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_is_draining_leaves_the_run_to_others() {
    let s = Script::new();
    let running = Store::new(s).replica("job", 598).drain_delay(secs(5)).start().await.unwrap();
    running.shutdown().await.unwrap();
    assert_eq!((&*s.events(), s.elapsed()), ("", secs(5)));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_fails_during_the_drain_is_not_asked_again() {
    let s = Script::new().on("ask", FailsAfter(2000));
    let running = Store::new(s).replica("job", 599).drain_delay(secs(5)).start().await.unwrap();
    sleep(secs(2)).await;
    running.shutdown().await.unwrap();
    assert_eq!(s.timeline(), "1s ask");
}

#[tokio::test(start_paused = true)]
async fn a_request_that_hangs_leaves_a_claimed_run_its_share_of_the_stop() {
    let s = Script::new().on("request", Hangs).on("job", Takes(18_000));
    let body = async |app: Handle<'_, Replica>| {
        Handle::spawn(&app, async move |_| s.step("request").await);
        sleep(secs(11)).await;
    };
    let replica = Store::new(s).replica("job", 590).stop_timeout(STOP_TIMEOUT);
    replica.scope(body).await.unwrap_err();
    assert_eq!(s.timeline(), "request; 10s ask, job; 26s request cancelled");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_hangs_does_not_fail_the_stop() {
    let s = Script::new().on("ask", Hangs);
    let lines = logged(live_for(Store::new(s).replica("job", 590).stop_timeout(secs(4)), 11)).await;
    assert_eq!(s.timeline(), "10s ask; 12s ask cancelled");
    assert!(lines.last().unwrap().contains("skipping the run at"), "{lines:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_claim_may_have_been_lost_leaves_the_task_degraded() {
    let store = Store::new(Script::new().on("ask", Fails));
    store.1.lock().unwrap().insert(("job".into(), utc("2027-01-04 12:10")));
    let status = store.replica("job", 590).scope(async |app| {
        sleep(secs(100)).await;
        Handle::health(&app).await.status("job")
    });
    assert_eq!(status.await.unwrap(), Some(Status::Degraded));
}

#[lifespan]
struct Configured {
    #[input]
    store: Arc<Store>,
    #[input]
    times: (Duration, Duration),
    #[task(run = store.0.note("job"), blocking, every = times.0, jitter = times.1, claim = store.clone())]
    job: Task,
}

#[lifespan]
struct Parent {
    #[input]
    store: Arc<Store>,
    #[mount(with = Configured::builder(store.clone(), (secs(1), Duration::ZERO)))]
    billing: Configured,
}

#[tokio::test(start_paused = true)]
async fn a_mounted_task_claims_by_its_path() {
    let store = Arc::new(Store::new(Script::new()));
    Parent::builder(store.clone()).scope(async |_| store.0.until_seen("job").await).await.unwrap();
    assert_eq!(store.1.lock().unwrap().iter().next().unwrap().0, "billing.job");
}

#[tokio::test(start_paused = true)]
async fn times_that_a_store_could_not_keep_apart_fail_the_start() {
    let cases = [
        ((Duration::from_micros(1500), Duration::ZERO), "`every` must be whole milliseconds"),
        ((secs(7 * 86_400), secs(86_400)), "`jitter` can be 12 hours at most"),
    ];
    for (times, cause) in cases {
        let builder = Configured::builder(Store::new(Script::new()).into(), times);
        assert!(report(builder.start().await).contains(cause));
    }
}
