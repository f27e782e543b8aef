//! `run`, and what `#[lifespan::main]` does when `main` ends.

use lifespan_tests::process::Signal::{SIGINT, SIGTERM};

use crate::fixture::*;

#[tokio::test]
async fn a_finished_job_exits_with_0() {
    run(&["call=run"]).await.code(0).logged(&released_after(&["body ends"]));
}

#[tokio::test]
async fn a_signal_cancels_the_job_and_shows_in_the_exit_code() {
    each(pairs(FLAVORS, [(SIGINT, 130), (SIGTERM, 143)]), async |(flavor, (signal, code))| {
        let mut process = start(&[flavor, "call=run", "body=hang"]);
        process.wait_for("body begins").await;
        process.signal(signal);

        let exit = process.exit().await;
        exit.code(code).logged(&released_after(&["body dropped"])).never_said("after begins");
        exit.reported(&["was interrupted", &format!("cancelled by {signal}")]);
    })
    .await;
}

#[tokio::test]
async fn a_job_that_a_signal_kept_from_starting_is_no_success() {
    let mut process = start(&["call=run", "cache.acquire=hang"]);
    process.wait_for("cache.acquire begins").await;
    process.terminate();
    process.exit().await.code(143).logged(&["db.release ends"]).never_said("body begins");
}

#[tokio::test]
async fn an_error_of_the_body_exits_with_1() {
    run(&["call=run", "body=fail"]).await.code(1).logged(&RELEASES).reported(&["body broke"]);
}

#[tokio::test]
async fn a_panic_of_the_body_goes_on_after_the_teardown() {
    each(MAINS, async |main| {
        let exit = run(&[main, "call=run", "body=panic"]).await;
        exit.code(101).logged(&RELEASES).reported(&["body blew up"]);
    })
    .await;
}

#[tokio::test]
async fn main_waits_for_the_teardown_of_a_dropped_lifespan() {
    each(pairs(FLAVORS, [("after=succeed", 0), ("after=panic", 101)]), async |(flavor, end)| {
        run(&[flavor, "call=start", end.0]).await.code(end.1).logged(&RELEASES);
    })
    .await;
}

#[tokio::test]
async fn main_lets_a_short_blocking_write_finish() {
    run(&["call=run", "detached=1"]).await.code(0).logged(&["after ends", "written"]);
}
