//! A task's keys, and the order in which tasks and their work stop.

use std::time::Duration;

use lifespan::{Handle, Status, Task, lifespan};
use tokio::time::sleep;

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, failures, report, secs, up_and_down};

#[lifespan]
struct Plain {
    #[input]
    s: Script,
    #[input]
    enabled: bool,
    #[resource(acquire = (), release = s.note("release"))]
    db: (),
    #[task(run = s.step("run").await?, when = enabled)]
    task: Task,
}

#[tokio::test(start_paused = true)]
async fn a_task_that_ignores_the_stop_is_cancelled_at_its_turn_without_failing() {
    let s = Script::new().on("run", Hangs);
    up_and_down(Plain::builder(s, true)).await.unwrap();
    assert_eq!(s.timeline(), "run; 10s run cancelled, release");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_returns_before_the_stop_fails_the_service() {
    let s = Script::new().on("run", Takes(3000));
    assert_eq!(
        report(Plain::builder(s, true).stop_on(sleep(secs(10))).serve(()).await),
        "Plain failed while running\n  \
         - task (run): returned before the stop; if it is meant to, mark it `once`"
    );
    assert_eq!(s.timeline(), "run; 3s release");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_switched_off_has_finished() {
    let s = Script::new();
    for builder in [Plain::builder(s, false), Plain::builder(s, true).without_tasks()] {
        let seen = builder.scope(async |app| {
            (app.task().is_finished(), Handle::health(&app).await.status("task"))
        });
        assert_eq!(seen.await.unwrap(), (true, Some(Status::Off)));
    }
    assert_eq!(s.events(), "release, release");
}

#[lifespan]
struct Periodic {
    #[input]
    s: Script,
    #[input]
    interval: Duration,
    #[resource(acquire = (), release = s.note("release"))]
    db: (),
    #[task(run = s.step("tick").await?, every = interval)]
    sweep: Task,
}

#[tokio::test(start_paused = true)]
async fn every_runs_at_once_and_then_at_its_interval() {
    let s = Script::new().on("tick", Takes(1000));
    up_and_down(Periodic::builder(s, secs(4))).await.unwrap();
    assert_eq!(s.timeline(), "tick; 4s tick; 8s tick; 10s release");
}

#[tokio::test(start_paused = true)]
async fn a_slow_run_causes_no_burst_and_the_stop_waits_for_a_run_in_progress() {
    let s = Script::new().on("tick", Takes(7000)).on("tick", Works).on("tick", Takes(5000));
    up_and_down(Periodic::builder(s, secs(2))).await.unwrap();
    assert_eq!(s.timeline(), "tick; 7s tick; 9s tick; 14s release");
}

#[tokio::test(start_paused = true)]
async fn a_failed_run_stops_the_service() {
    let s = Script::new().on("tick", Works).on("tick", Fails);
    assert_eq!(failures(&up_and_down(Periodic::builder(s, secs(4))).await), ["sweep run Error"]);
    assert_eq!(s.timeline(), "tick; 4s tick, release");
}

#[tokio::test(start_paused = true)]
async fn an_interval_of_zero_fails_the_start_and_a_huge_one_runs_once() {
    let s = Script::new();
    let result = up_and_down(Periodic::builder(s, Duration::ZERO)).await;
    assert_eq!(failures(&result), ["sweep configure Error"]);
    up_and_down(Periodic::builder(s, Duration::MAX)).await.unwrap();
    assert_eq!(s.timeline(), "release, tick; 10s release");
}

#[lifespan]
struct Pool {
    #[input]
    s: Script,
    #[input]
    size: i64,
    #[task(run = s.work("w", stop).await?, workers = size)]
    pool: Task,
    #[hook(on_shutdown = s.note("release"))]
    end: (),
}

#[tokio::test(start_paused = true)]
async fn workers_are_told_together_and_all_awaited() {
    let s = Script::new().on("stop w", Takes(1000)).on("stop w", Takes(3000));
    up_and_down(Pool::builder(s, 3)).await.unwrap();
    assert_eq!(s.timeline(), "run w, run w, run w; 10s stop w, stop w, stop w; 13s release");
}

#[tokio::test(start_paused = true)]
async fn one_worker_that_fails_stops_the_others() {
    let s = Script::new().on("run w", FailsAfter(1000));
    assert_eq!(failures(&up_and_down(Pool::builder(s, 2)).await), ["pool run Error"]);
    assert_eq!(s.timeline(), "run w, run w; 1s stop w, release");
}

#[tokio::test(start_paused = true)]
async fn a_number_of_workers_that_makes_no_sense_fails_the_start() {
    for (size, why) in [(0, "use `when`"), (-1, "cannot be -1"), (65_537, "the limit is 65536")] {
        let report = report(up_and_down(Pool::builder(Script::new(), size)).await);
        assert!(report.starts_with("Pool failed to start") && report.ends_with(why), "{report}");
    }
}

#[lifespan]
struct Restarting {
    #[input]
    s: Script,
    #[task(
        run = tokio::select! {
            result = s.step("run") => result?,
            () = &stop => s.step("stop").await?,
        },
        on_error = restart,
    )]
    consumer: Task,
}

#[tokio::test(start_paused = true)]
async fn restart_follows_an_error_a_panic_and_an_early_return_with_growing_delays() {
    let s = Script::new().on("run", Fails).on("run", Panics).on("run", Works).on("run", Hangs);
    Restarting::builder(s)
        .scope(async |app| {
            sleep(Duration::from_millis(50)).await;
            assert_eq!(Handle::health(&app).await.status("consumer"), Some(Status::Degraded));
            sleep(secs(10)).await;
            assert_eq!(Handle::health(&app).await.status("consumer"), Some(Status::Up));
        })
        .await
        .unwrap();
    assert_eq!(s.events(), "run, run, run, run, run cancelled, stop");
    assert!(s.times("run")[3] >= Duration::from_millis(700));
}

#[tokio::test(start_paused = true)]
async fn the_delay_starts_over_after_a_steady_run() {
    let s = (0..5).fold(Script::new(), |s, _| s.on("run", Fails));
    let s = s.on("run", FailsAfter(60_000)).on("run", Hangs);
    Restarting::builder(s).scope(async |_| sleep(secs(100)).await).await.unwrap();
    let runs = s.times("run");
    assert!(runs[6] - runs[5] <= Duration::from_millis(60_201), "{runs:?}");
}

#[tokio::test(start_paused = true)]
async fn the_stop_does_not_wait_for_a_restart_and_does_not_forgive_a_failure_to_stop() {
    let s = Script::new().on("run", FailsAfter(9950));
    up_and_down(Restarting::builder(s)).await.unwrap();
    assert_eq!((s.count("run"), s.elapsed()), (1, secs(10)));

    let s = Script::new().on("run", Hangs).on("stop", Fails);
    assert_eq!(failures(&up_and_down(Restarting::builder(s)).await), ["consumer run Error"]);
}

#[lifespan]
struct Chain {
    #[input]
    s: Script,
    #[task(run = s.step("migrate").await?, once)]
    migrate: Task,
    #[task(run = s.step("warm").await?, once, workers = 2, on_error = restart, after = [migrate])]
    warm: Task,
    #[task(run = { s.note(format!("warm: {}", warm.is_finished())); stop.await }, after = [warm])]
    consume: Task,
}

#[tokio::test(start_paused = true)]
async fn after_a_once_task_means_after_all_its_workers_have_succeeded() {
    let s = Script::new().on("migrate", Takes(2000)).on("warm", Takes(3000)).on("warm", Fails);
    up_and_down(Chain::builder(s)).await.unwrap();
    assert_eq!(s.events(), "migrate, warm, warm, warm, warm: true");
    assert_eq!((s.times("warm")[0], s.times("warm: true")[0]), (secs(2), secs(5)));
}

#[tokio::test(start_paused = true)]
async fn nothing_runs_after_a_once_task_that_failed_or_was_stopped() {
    let s = Script::new().on("migrate", FailsAfter(1000));
    assert_eq!(failures(&up_and_down(Chain::builder(s)).await), ["migrate run Error"]);
    assert_eq!(s.events(), "migrate");

    let s = Script::new().on("migrate", Hangs);
    up_and_down(Chain::builder(s)).await.unwrap();
    assert_eq!(s.events(), "migrate, migrate cancelled");
}

#[lifespan]
struct Spawner {
    #[input]
    s: Script,
    #[resource(acquire = (), release = s.note("release"))]
    db: (),
    #[task(run = s.work("older", stop).await?)]
    older: Task,
    #[task(run = {
        Handle::spawn(&app, async |app| app.s().work("child", Handle::stopping(&app)).await);
        s.work("parent", stop).await?
    })]
    parent: Task,
}

#[tokio::test(start_paused = true)]
async fn a_tasks_children_end_before_the_next_task_is_told() {
    let s = Script::new().on("stop child", Takes(3000));
    up_and_down(Spawner::builder(s)).await.unwrap();
    assert_eq!(s.times("stop child"), [secs(10)]);
    assert!(s.timeline().ends_with("; 13s stop older, release"), "{}", s.timeline());
}

#[tokio::test(start_paused = true)]
async fn a_child_that_outlives_its_task_is_cancelled_before_any_release() {
    let s = Script::new().on("run child", Hangs).on("run parent", FailsAfter(1000));
    let builder = Spawner::builder(s).stop_timeout(STOP_TIMEOUT);
    let result = builder.stop_on(std::future::pending::<()>()).serve(()).await;
    assert!(s.timeline().ends_with("; 9s stop older; 17s run child cancelled, release"));
    assert_eq!(failures(&result), ["parent run Error", "Spawner spawn Cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_periodic_run_restarts_after_the_delay_and_not_at_the_next_interval() {
    #[lifespan]
    struct Refreshing {
        #[input]
        s: Script,
        #[task(run = s.step("tick").await?, every = "1m", on_error = restart)]
        refresh: Task,
    }

    let s = Script::new().on("tick", Fails).on("tick", Fails).on("tick", Works);
    Refreshing::builder(s).scope(async |_| sleep(secs(90)).await).await.unwrap();
    let seconds = Vec::from_iter(s.times("tick").iter().map(Duration::as_secs));
    assert_eq!(seconds, [0, 0, 0, 60]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_that_comes_as_the_start_completes_launches_no_task() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[task(run = s.work("w", stop).await?)]
        w: Task,
    }

    // With nothing to acquire, the start takes as long as one yield.
    let s = Script::new();
    App::builder(s).stop_on(tokio::task::yield_now()).serve(()).await.unwrap();
    assert_eq!(s.events(), "");
}

#[tokio::test(start_paused = true)]
async fn a_once_task_is_up_until_its_last_worker_has_finished() {
    let s = Script::new().on("warm", Takes(1000)).on("warm", Takes(3000));
    let watch = async |app: Handle<'_, Chain>| {
        for status in [Status::Up, Status::Down] {
            sleep(secs(2)).await;
            assert_eq!(Handle::health(&app).await.status("warm"), Some(status));
        }
    };
    Chain::builder(s).scope(watch).await.unwrap();
}
