//! The stores of claims. This file has what every store must do.

mod redis;
mod replicas;
mod sql;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lifespan::{Claim, Handle, Status, Task, lifespan};
use tokio::task::JoinSet;

use crate::support::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

fn millis(instant: SystemTime) -> i64 {
    instant.duration_since(UNIX_EPOCH).unwrap().as_millis().try_into().unwrap()
}

/// `store` gives the claims of a service.
async fn keeps_the_rules<C: Claim>(store: impl Fn(&str) -> C) {
    grants_each_instant_once_in_any_order(store("order")).await;
    keeps_names_apart(&store).await;
    refuses_names_that_it_cannot_store(&store).await;
    refuses_a_wrong_clock(store("clock")).await;
}

async fn grants_each_instant_once_in_any_order(claims: impl Claim) {
    let now = SystemTime::now();
    let instants = [now + 23 * HOUR, now + Duration::from_millis(1), now, now - 23 * HOUR];
    for expected in [true, false] {
        for instant in instants {
            assert_eq!(claims.claim("report", instant).await.unwrap(), expected);
        }
    }
}

async fn keeps_names_apart<C: Claim>(store: impl Fn(&str) -> C) {
    let (now, long) = (SystemTime::now(), "é".repeat(127));
    let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
    let names = [
        ("a:b", "c"),
        ("a", "b:c"),
        ("a", "b"),
        ("A", "b"),
        ("a", "B"),
        ("á", "b"),
        ("a ", "b"),
        ("a", "b "),
        ("1", "b"),
        ("01", "b"),
        ("🦀", "b"),
        ("🐙", "b"),
        ("'); drop table lifespan_claims_v1; --", "\\ \" $1 ? %\r\n"),
        (&long_a, &long_a),
        (&long_a, &long_b),
        (&long_b, &long_a),
    ];
    for expected in [true, false] {
        for (service, task) in names {
            let granted = store(service).claim(task, now).await.unwrap();
            assert_eq!(granted, expected, "{service:?}, {task:?}");
        }
    }
}

async fn refuses_names_that_it_cannot_store<C: Claim>(store: impl Fn(&str) -> C) {
    for name in ["", "a\0b", &"a".repeat(256)] {
        let error = store(name).claim("report", SystemTime::now()).await.unwrap_err();
        assert_has(&error.to_string(), "the service's name");
        let error = store("notes").claim(name, SystemTime::now()).await.unwrap_err();
        assert_has(&error.to_string(), "the task's name");
    }
}

async fn refuses_a_wrong_clock(claims: impl Claim) {
    let (now, just_over_a_day) = (SystemTime::now(), 24 * HOUR + HOUR / 2);
    for (instant, cause) in [
        (now + just_over_a_day, "24 hours ahead of the store's clock"),
        (now - just_over_a_day, "24 hours behind the store's clock"),
        (UNIX_EPOCH - HOUR, "hours behind"),
        (now + Duration::from_secs(1 << 60), "hours ahead"),
    ] {
        assert_has(&claims.claim("report", instant).await.unwrap_err().to_string(), cause);
    }
    assert!(claims.claim("report", now).await.unwrap());
}

/// All of `rivals` ask for each instant at the same moment.
async fn one_rival_wins<C: Claim + 'static>(rivals: impl IntoIterator<Item = C>, rounds: u32) {
    let rivals: Vec<_> = rivals.into_iter().map(Arc::new).collect();
    let now = SystemTime::now();
    for instant in (0..rounds).map(|round| now - round * Duration::from_millis(1)) {
        let mut asking = JoinSet::new();
        for rival in rivals.clone() {
            asking.spawn(async move { rival.claim("race", instant).await.unwrap() });
        }
        assert_eq!(asking.join_all().await.into_iter().filter(|&granted| granted).count(), 1);
    }
}

/// `load` puts the text of a sample into the store.
async fn honours_the_sample<C: Claim>(
    sample: &str,
    load: impl AsyncFnOnce(String),
    store: impl Fn(&str) -> C,
) {
    let instant = SystemTime::now();
    load(sample.replace("1800000000123", &millis(instant).to_string())).await;

    for (service, task) in [("notes", "report"), ("Café: eu", "billing.report")] {
        assert!(!store(service).claim(task, instant).await.unwrap());
        assert!(store(service).claim(task, instant + Duration::from_millis(1)).await.unwrap());
    }
}

async fn skips_runs_while_the_store_is_away<C: Claim + 'static>(
    server: &mut Server,
    store: impl Fn() -> C + Send + Sync + 'static,
) {
    #[lifespan]
    struct App<C: Claim + 'static> {
        #[input]
        store: Box<dyn Fn() -> C + Send + Sync>,
        #[input]
        runs: Arc<AtomicU32>,
        #[task(run = _ = runs.fetch_add(1, Ordering::SeqCst), every = "50ms", claim = store())]
        count: Task,
    }

    logs();
    let counter = Arc::new(AtomicU32::new(0));
    let running = App::builder(Box::new(store), counter.clone()).start().await.unwrap();
    let status = async || Handle::health(&running.handle()).await.status("count").unwrap();
    let runs = || counter.load(Ordering::SeqCst);
    eventually(true, async || runs() > 0 && status().await == Status::Up).await;

    server.kill();
    eventually(Status::Degraded, status).await;
    let before = runs();
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert_eq!((runs(), status().await), (before, Status::Degraded));
    assert!(is_ready(&running).await);

    server.start().await;
    eventually(true, async || runs() > before && status().await == Status::Up).await;
    running.shutdown().await.unwrap();
    assert_no_password("");
}
