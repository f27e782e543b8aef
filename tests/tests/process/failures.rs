//! Whatever fails, the rest is released, and the process says why it exits.

use lifespan_tests::process::{Process, Signal};

use crate::fixture::*;

#[tokio::test]
async fn a_failed_start_exits_with_3() {
    each(
        pairs(FLAVORS, [("fail", "broke"), ("panic", "blew up")]),
        async |(flavor, (how, text))| {
            let exit = run(&[flavor, &format!("cache.acquire={how}")]).await;
            exit.code(3).logged(&["db.release ends", "telemetry.release ends"]);
            exit.reported(&["Error: App failed to start", "cache (acquire)", text]);
        },
    )
    .await;
}

#[tokio::test]
async fn the_unwind_of_a_start_that_timed_out_has_a_fresh_budget_and_keeps_the_first_error() {
    let mut command = command(&["cache.acquire=hang", "db.release=wait+fail"]);
    command.env("LIFESPAN_STEP_TIMEOUT", "1s");
    let mut process = Process::start(command);
    process.wait_for("db.release begins").await;
    // Longer than the limit that has just run out.
    tokio::time::sleep(std::time::Duration::from_millis(1200)).await;
    process.signal(Signal::SIGUSR1);

    let exit = process.exit().await;
    exit.code(3).logged(&["telemetry.release ends"]);
    exit.reported(&[
        "cache (acquire): did not finish",
        "LIFESPAN_STEP_TIMEOUT",
        "db.release broke",
    ]);
}

#[tokio::test]
async fn a_release_that_hangs_does_not_cost_the_others_theirs() {
    each(FLAVORS, async |flavor| {
        let exit = stopped(&[flavor, SHORT_STOP, "cache.release=hang"]).await;
        exit.code(1).logged(&[
            "cache.release dropped",
            "db.release ends",
            "telemetry.release ends",
        ]);
        exit.reported(&["cache (release): did not finish", "LIFESPAN_STOP_TIMEOUT"]);
    })
    .await;
}

#[tokio::test]
async fn a_task_that_dies_stops_the_service_and_is_logged_before_the_log_closes() {
    each(
        pairs(FLAVORS, [("fail", "broke"), ("panic", "blew up")]),
        async |(flavor, (how, text))| {
            let run_as = format!("worker.run={how}");
            let exit = run(&[flavor, &run_as, "server=axum@127.0.0.1:0"]).await;
            exit.code(1).logged(&released_after(&["ERROR", text]));
            exit.reported(&["Error: App failed while running", "worker (run)", text]);
        },
    )
    .await;
}

#[tokio::test]
async fn a_failure_after_the_log_has_closed_is_still_shown() {
    each(MAINS, async |main| {
        let exit = stopped(&[main, "telemetry.release=fail"]).await;
        exit.code(1).reported(&["telemetry (release): telemetry.release broke"]);
        assert!(!exit.output.stdout().contains("broke"), "the log was still open");
    })
    .await;
}

#[tokio::test]
async fn without_a_subscriber_a_failure_is_shown_once() {
    let exit = run(&["log=off", "db.acquire=fail"]).await;
    exit.code(3).reported(&["db (acquire): db.acquire broke"]);
    assert_eq!(exit.output.lines_with("broke").count(), 1);
}

#[tokio::test]
async fn failures_during_the_stop_are_all_reported_in_order() {
    let exit = stopped(&["worker.stop=fail", "cache.drop=panic", "db.release=fail"]).await;
    exit.code(1).logged(&["cache.drop begins", "db.release begins", "telemetry.release ends"]);
    exit.reported(&[
        "Error: App did not stop cleanly",
        "worker.stop broke",
        "cache.drop blew up",
        "db.release broke",
    ]);
}

#[tokio::test]
async fn a_cancelled_task_and_its_child_are_over_before_any_release() {
    each(FLAVORS, async |flavor| {
        let exit = stopped(&[flavor, SHORT_STOP, "worker.run=hang", "child=hang"]).await;
        exit.code(1).logged(&released_after(&["worker.run dropped", "cache.release begins"]));
        exit.logged(&["child dropped", "cache.release begins"]);
        exit.reported(&["worker (run): was cancelled", "the work spawned at", "app.rs"]);
    })
    .await;
}

#[tokio::test]
async fn a_hold_that_is_never_dropped_keeps_its_field_and_is_named() {
    each(MAINS, async |main| {
        let mut process = start(&[main, SHORT_STOP, "server=axum@127.0.0.1:0"]);
        lifespan_tests::client::get(process.address().await, "/answer/hold").await.unwrap();
        process.terminate();

        let exit = process.exit().await;
        exit.code(1).logged(&["cache.release ends", "telemetry.release ends"]);
        exit.reported(&["db (hold)", "handlers.rs", "db (release)", "still in use"]);
        exit.never_said("db.release begins").never_said("db.drop");
    })
    .await;
}
