//! The four ways to run, and each way in which a run can end.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::process::Command;

use futures_util::FutureExt;
use lifespan::{Handle, Task, lifespan};
use tokio::runtime;
use tokio::time::{sleep, timeout};

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, Value, failures, report, secs};

#[lifespan]
struct App {
    #[input]
    s: Script,
    #[resource(acquire = s.step("+a").await?, release = s.step("-a").await?)]
    a: (),
    #[resource(acquire = s.step("+b").await?, release = s.step("-b").await?)]
    b: (),
    #[task(run = s.work("x", stop).await?)]
    x: Task,
}

fn app(s: Script) -> AppBuilder {
    App::builder(s).stop_timeout(STOP_TIMEOUT)
}

async fn assert_no_task_is_left() {
    sleep(secs(1)).await;
    assert_eq!(runtime::Handle::current().metrics().num_alive_tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn run_gives_the_bodys_value_after_the_teardown() {
    let s = Script::new();
    let value = app(s).stop_on(pending::<()>()).run(async |_| "7x".parse::<u8>()).await;
    assert!(value.unwrap().is_err());
    assert_eq!(s.events(), "+a, +b, run x, stop x, -b, -a");
    assert_no_task_is_left().await;
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_body_goes_on_after_the_teardown() {
    let s = Script::new();
    let run = app(s).scope(async |_| panic!("from the body"));
    let panic = AssertUnwindSafe(run).catch_unwind().await.unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"from the body"));
    assert_eq!(s.events(), "+a, +b, run x, stop x, -b, -a");
}

#[tokio::test(start_paused = true)]
async fn a_half_done_job_is_an_error() {
    let s = Script::new().on("body", Hangs);
    let result = app(s).stop_on(sleep(secs(3))).run(async |_| s.step("body").await).await;
    assert_eq!(report(result), "App failed while running\n  - run: was cancelled by `stop_on`");
    assert_eq!(s.timeline(), "+a, +b, run x, body; 3s body cancelled, stop x, -b, -a");

    let s = Script::new().on("+b", Hangs);
    let result = app(s).stop_on(sleep(secs(3))).run(async |_| s.note("body")).await;
    assert_eq!(report(result), "App failed to start\n  - run: was cancelled by `stop_on`");
    assert_eq!(s.count("body"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_failure_cancels_the_body_and_is_the_only_one_reported() {
    let s = Script::new().on("body", Hangs).on("run x", FailsAfter(3000));
    let result = app(s).scope(async |_| s.step("body").await).await;
    assert_eq!(failures(&result), ["x run Error"]);
    assert_eq!(s.timeline(), "+a, +b, run x, body; 3s body cancelled, -b, -a");
}

#[tokio::test(start_paused = true)]
async fn after_request_stop_the_body_has_as_long_as_a_request() {
    let body = async |app: Handle<'_, App>| {
        Handle::request_stop(&app);
        Handle::stopping(&app).await;
        app.s().step("body").await.unwrap();
    };
    let s = Script::new().on("body", Takes(11_000));
    app(s).scope(body).await.unwrap();
    assert_eq!(s.timeline(), "+a, +b, run x, body; 11s stop x, -b, -a");

    let s = Script::new().on("body", Hangs).on("-a", Fails);
    let result = app(s).scope(body).await;
    assert_eq!(s.timeline(), "+a, +b, run x, body; 12s body cancelled, stop x, -b, -a");
    assert_eq!(failures(&result), ["- run Cancelled", "a release Error"]);
    assert!(report(result).contains("raise `stop_timeout`"));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_requests_the_stop_at_once_is_a_clean_end_of_every_kind_of_run() {
    #[lifespan]
    struct App {
        #[task(run = Handle::request_stop(&app), once)]
        quit: Task,
    }

    App::builder().stop_on(pending::<()>()).serve(()).await.unwrap();
    assert_eq!(App::builder().scope(async |_| 7).await.unwrap(), 7);
    let running = App::builder().start().await.unwrap();
    running.stopped().await;
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_worker_serves_until_its_trigger() {
    let s = Script::new();
    app(s).stop_on(sleep(secs(3600))).serve(()).await.unwrap();
    assert_eq!(s.timeline(), "+a, +b, run x; 3600s stop x, -b, -a");
    assert_no_task_is_left().await;
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_has_already_fired_starts_nothing() {
    let s = Script::new();
    app(s).stop_on(async {}).serve(()).await.unwrap();
    assert_eq!(s.events(), "");
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_panics_stops_the_service() {
    let s = Script::new();
    let trigger = sleep(secs(1)).map(|()| panic!("from the trigger"));
    assert_eq!(failures(&app(s).stop_on(trigger).serve(()).await), ["- run Panic"]);
    assert!(s.events().ends_with("stop x, -b, -a"));
}

#[tokio::test(start_paused = true)]
async fn a_stop_during_a_slow_start_abandons_it_and_is_clean_for_a_service() {
    let s = Script::new().on("+b", Hangs);
    app(s).stop_on(sleep(secs(3))).serve(()).await.unwrap();
    assert_eq!(s.timeline(), "+a, +b; 4s +b cancelled, -a");

    let s = Script::new().on("+a", Takes(3500));
    app(s).stop_on(sleep(secs(3))).serve(()).await.unwrap();
    assert_eq!(s.timeline(), "+a; 3.5s -a");
}

#[tokio::test(start_paused = true)]
async fn running_learns_of_a_failure_and_releases_wait_for_its_shutdown() {
    let s = Script::new().on("run x", FailsAfter(3000));
    let running = app(s).start().await.unwrap();
    running.stopped().await;
    assert_eq!(s.elapsed(), secs(3));
    sleep(secs(2)).await;
    running.handle().s().note("still usable");
    assert_eq!(failures(&running.shutdown().await), ["x run Error"]);
    assert_eq!(s.timeline(), "+a, +b, run x; 5s still usable, -b, -a");
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_long_after_a_failure_still_waits_for_the_releases() {
    let s = Script::new().on("run x", Fails).on("-b", Takes(2000));
    let running = app(s).start().await.unwrap();
    sleep(secs(3600)).await;
    let result = running.shutdown().await;
    assert_eq!(failures(&result)[..2], ["x run Error", "App hold Overstayed"]);
    assert_eq!(s.timeline(), "+a, +b, run x; 3600s -b; 3602s -a");
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_dropped_at_any_point_still_tears_down_in_order() {
    let whole = "+a, +b, run x, stop x, -b, -a";
    for (slow, events) in [("+b", "+a, +b, +b cancelled, -a"), ("stop x", whole), ("-b", whole)] {
        let s = Script::new().on(slow, Takes(5000));
        assert!(timeout(secs(1), app(s).scope(async |_| ())).await.is_err());
        s.until_seen("-a").await;
        assert_eq!(s.events(), events);
        assert_no_task_is_left().await;
    }

    let s = Script::new().on("body", Hangs);
    assert!(timeout(secs(1), app(s).scope(async |_| s.step("body").await)).await.is_err());
    assert_no_task_is_left().await;
    assert_eq!(s.timeline(), "+a, +b, run x, body; 1s body cancelled, stop x, -b, -a");

    let s = Script::new();
    assert!(timeout(secs(1), app(s).stop_on(pending::<()>()).serve(())).await.is_err());
    assert_no_task_is_left().await;
    assert_eq!(s.events(), whole);

    let s = Script::new();
    drop(app(s).start().await.unwrap());
    assert_no_task_is_left().await;
    assert_eq!(s.events(), whole);
}

#[lifespan]
struct Orphan {
    #[input]
    s: Script,
    #[input]
    first: Value,
    #[input]
    second: Value,
    #[resource(acquire = s.value("closed"), release = s.step("-closed").await?)]
    closed: Value,
    #[resource(acquire = { cx.defer(s.step("-deferred")); s.value("deferred") })]
    deferred: Value,
    #[hook(on_shutdown = s.step("-hook").await?)]
    hook: (),
    #[task(run = { let _ = closed; stop.await })]
    task: Task,
}

/// Gives what happens once the runtime ends, right after `scenario`.
fn end_the_runtime_after<T>(scenario: impl AsyncFnOnce(Script, OrphanBuilder) -> T) -> String {
    let mut builder = runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    let s = Script::new();
    let builder = Orphan::builder(s, s.value("first"), s.value("second"));
    let outlives = runtime.block_on(scenario(s, builder));
    drop(runtime);
    drop(outlives);
    s.events()
}

const DROPS: &str = "drop deferred, drop closed, drop second, drop first";

#[test]
fn when_the_runtime_ends_first_values_are_still_dropped_in_reverse() {
    assert_eq!(end_the_runtime_after(async |_, app| app.start().await.unwrap()), DROPS);
}

#[test]
fn the_runtime_can_end_at_any_point() {
    assert_eq!(end_the_runtime_after(async |_, app| drop(app.start().await.unwrap())), DROPS);

    let before_the_start = end_the_runtime_after(async |_, app| app.start().now_or_never());
    assert_eq!(before_the_start, "drop second, drop first");

    let during_a_release = end_the_runtime_after(async |s, app| {
        s.on("-closed", Hangs);
        drop(app.start().await);
        s.until_seen("-closed").await;
    });
    assert!(during_a_release.ends_with("-closed cancelled, drop closed, drop second, drop first"));
}

#[test]
fn each_release_that_the_end_of_the_runtime_skips_is_named_on_stderr() {
    let test = "running::when_the_runtime_ends_first_values_are_still_dropped_in_reverse";
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--exact", test, "--nocapture"]).output();
    let stderr = String::from_utf8(output.unwrap().stderr).unwrap();
    let mut lines: Vec<_> = stderr.lines().collect();
    lines.sort_unstable();
    let skipped = |name| format!("lifespan: the runtime ended before `{name}` was released");
    assert_eq!(lines, ["closed", "deferred", "hook"].map(skipped));
}

#[test]
fn a_shutdown_after_the_runtime_has_ended_is_an_error() {
    let runtime = || runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let running = runtime().block_on(app(Script::new()).start()).unwrap();
    let result = runtime().block_on(running.shutdown());
    assert!(report(result).ends_with("the runtime ended before the teardown"));
}

#[test]
fn a_lifespan_whose_runtime_has_ended_is_not_ready() {
    #[lifespan]
    struct Pool {
        #[resource(acquire = (), check = ())]
        db: (),
    }

    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let running = runtime().block_on(Pool::builder().start()).unwrap();
    let health = runtime().block_on(async {
        running.stopped().await;
        Handle::health(&running.handle()).await
    });
    assert_eq!(health.phase(), lifespan::Phase::Stopped);
    assert_eq!(health.status("db"), Some(lifespan::Status::Down));
}
