//! Code that blocks cannot be cancelled, but it cannot keep the process either.

use std::time::{Duration, Instant};

use lifespan_tests::client::get;
use lifespan_tests::process::Signal;

use crate::fixture::*;

const WEDGED: [&str; 3] =
    ["exiting 3s after the stop began", "LIFESPAN_STOP_TIMEOUT", "blocks the runtime's threads"];
const HELD_UP: [&str; 2] = ["exiting 3s after the stop began", "the teardown is over"];

#[tokio::test]
async fn a_wedged_runtime_is_ended_at_the_deadline() {
    let steps = [("db.acquire", Signal::SIGINT), ("worker.run", Signal::SIGTERM)];
    each(pairs(MAINS, steps), async |(main, (step, signal))| {
        let blocking = format!("{step}=block");
        let mut process = start(&[main, SHORT_STOP, "flavor=current_thread", &blocking]);
        process.wait_for("blocks").await;
        let began = Instant::now();
        process.signal(signal);

        process.exit().await.code(1).reported(&WEDGED);
        assert!(began.elapsed() >= Duration::from_secs(3), "it gave up early");
    })
    .await;
}

#[tokio::test]
async fn a_stop_without_a_signal_has_the_same_deadline() {
    let arguments = [SHORT_STOP, "flavor=current_thread", "worker.run=fail", "db.release=block"];
    run(&arguments).await.code(1).logged(&["worker.run broke"]).reported(&WEDGED);
}

#[tokio::test]
async fn a_task_that_blocks_one_worker_is_named_and_left_behind() {
    each(MAINS, async |main| {
        let exit = stopped(&[main, SHORT_STOP, "worker.run=block"]).await;
        exit.code(1)
            .logged(&["worker", "is blocking its thread"])
            .never_said("was cancelled")
            .never_said("db.release begins");
        exit.reported(if main == "main=tokio" { &HELD_UP } else { &["Error: ", "worker (run)"] });
    })
    .await;
}

#[tokio::test]
async fn an_untracked_blocking_task_does_not_keep_the_process() {
    each(pairs(MAINS, FLAVORS), async |(main, flavor)| {
        let mut process = start(&[main, flavor, SHORT_STOP, "server=axum@127.0.0.1:0"]);
        get(process.address().await, "/answer/detach_blocking").await.unwrap();
        process.wait_for("work blocks").await;
        process.terminate();

        let exit = process.exit().await;
        exit.logged(&RELEASES);
        // Dropping a tokio runtime waits for the thread, so there the exit has to be forced.
        if main == "main=tokio" {
            exit.code(1).reported(&HELD_UP)
        } else {
            exit.code(0)
        };
    })
    .await;
}

#[tokio::test]
async fn a_drop_that_blocks_does_not_wedge_the_other_releases() {
    each(pairs(MAINS, FLAVORS), async |(main, flavor)| {
        let exit = stopped(&[main, flavor, SHORT_STOP, "guard.drop=block"]).await;
        exit.code(1).logged(&released_after(&["guard.drop blocks"]));
        exit.reported(&["_guard (release): did not finish"]);
    })
    .await;
}

#[tokio::test]
async fn an_async_release_that_blocks_one_worker_does_not_wedge_the_others() {
    let exit = stopped(&[SHORT_STOP, "cache.release=block"]).await;
    exit.code(1).reported(&["cache (release): did not finish"]);
    exit.logged(&["cache.release blocks", "db.release ends", "telemetry.release ends"]);
}

/// The worker that a timer wakes is the one that drove the timers, and the other is asleep.
#[tokio::test]
async fn a_release_that_blocks_the_worker_with_the_timers_does_not_wedge_the_others() {
    let exit = stopped(&[SHORT_STOP, "cache.release=sleep+block"]).await;
    exit.code(1).reported(&["cache (release): did not finish"]);
    exit.logged(&["cache.release blocks", "db.release ends", "telemetry.release ends"]);
}

#[tokio::test]
async fn a_flush_that_waits_for_the_runtime_does_not_deadlock_its_one_thread() {
    each(MAINS, async |main| {
        stopped(&[main, "flavor=current_thread"]).await.code(0).logged(&RELEASES);
    })
    .await;
}

#[tokio::test]
async fn a_blocking_release_that_never_returns_is_named_and_left_behind() {
    each(pairs(MAINS, FLAVORS), async |(main, flavor)| {
        let exit = stopped(&[main, flavor, SHORT_STOP, "telemetry.release=block"]).await;
        exit.code(1)
            .logged(&["db.release ends"])
            .reported(&["telemetry (release): did not finish"]);
    })
    .await;
}
