//! Tasks over a long time, and many of them: schedules that fail or hang, and their stop.

use std::time::Duration;

use lifespan::{BoxError, Handle, Status, Task, lifespan};
use tokio::time::sleep;

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, failures, report, secs, up_and_down};
use crate::spawned::logged;

const DAY: Duration = secs(24 * 60 * 60);

#[lifespan]
struct Daily {
    #[input]
    s: Script,
    #[task(run = s.step("job").await?, every = DAY, on_error = restart)]
    job: Task,
}

#[tokio::test(start_paused = true)]
async fn the_delays_of_a_failing_periodic_task_grow_up_to_its_interval() {
    // Each run is long enough to count as steady in a task without `every`.
    let s = (0..100).fold(Script::new(), |s, _| s.on("job", FailsAfter(40_000)));
    Daily::builder(s).scope(async |_| sleep(10 * DAY).await).await.unwrap();
    let runs = s.times("job");
    assert!((25..=32).contains(&runs.len()), "{runs:?}");
    let last_pause = runs[runs.len() - 1] - runs[runs.len() - 2] - secs(40);
    assert_eq!(last_pause.as_secs(), DAY.as_secs());
}

#[tokio::test(start_paused = true)]
async fn a_run_that_outlasts_its_interval_shows_in_health_and_in_the_log() {
    let s = Script::new().on("job", Takes(DAY.as_millis() as u64 * 3 / 2));
    let body = async |app: Handle<'_, Daily>| {
        for (wait, expected) in [(9, Status::Up), (2, Status::Degraded), (5, Status::Up)] {
            sleep(DAY * wait / 10).await;
            assert_eq!(Handle::health(&app).await.status("job"), Some(expected));
        }
    };
    let lines = logged(async { Daily::builder(s).scope(body).await.unwrap() }).await;
    assert!(lines.len() == 1 && lines[0].contains("is overdue"), "{lines:#?}");
}

#[lifespan]
struct Flushing {
    #[input]
    s: Script,
    #[task(run = app.s().work("writer", Handle::stopping(&app)).await?)]
    writer: Task,
    #[task(run = only_a_child_watches(app).await?)]
    parent: Task,
}

async fn only_a_child_watches(app: Handle<'_, Flushing>) -> Result<(), BoxError> {
    Handle::spawn(&app, async |app| Handle::stopping(&app).await);
    app.s().step("parent").await
}

#[tokio::test(start_paused = true)]
async fn a_task_that_asks_its_handle_for_the_stop_is_awaited() {
    let s = Script::new().on("stop writer", Takes(1000)).on("parent", Hangs);
    up_and_down(Flushing::builder(s)).await.unwrap();
    assert_eq!(s.timeline(), "run writer, parent; 10s parent cancelled, stop writer");
    assert_eq!(s.elapsed(), secs(11));
}

#[lifespan(concurrent)]
struct Consumers {
    #[input]
    s: Script,
    #[task(run = s.work("a", stop).await?)]
    a: Task,
    #[task(run = s.work("b", stop).await?)]
    b: Task,
    #[task(run = s.work("c", stop).await?, after = [a])]
    c: Task,
}

#[tokio::test(start_paused = true)]
async fn under_concurrent_a_task_waits_only_for_those_that_depend_on_it() {
    let s = Script::new().on("stop b", Takes(15_000)).on("stop c", Takes(2000));
    up_and_down(Consumers::builder(s)).await.unwrap();
    let told = ["stop a", "stop b", "stop c"].map(|event| s.times(event)[0].as_secs());
    assert_eq!((told, s.elapsed()), ([12, 10, 10], secs(25)));
}

#[lifespan]
struct Crowd {
    #[input]
    text: fn() -> String,
    #[task(run = Err(text())?, workers = 65_536)]
    pool: Task,
}

#[tokio::test(start_paused = true)]
async fn workers_that_fail_alike_are_one_failure_with_a_count() {
    let run = async {
        let result = up_and_down(Crowd::builder(|| "no queue".into())).await;
        assert_eq!(
            report(result),
            "Crowd failed while running\n  - pool (run): no queue (65536 times)"
        );
    };
    assert_eq!(logged(run).await.len(), 1);

    let result = up_and_down(Crowd::builder(|| tokio::task::id().to_string())).await;
    assert_eq!(failures(&result).len(), 65_536);
    assert_eq!(result.unwrap_err().failures().len(), 17);
}

#[tokio::test(start_paused = true)]
async fn workers_that_restart_together_share_their_log_lines() {
    #[lifespan]
    struct App {
        #[task(run = Err("no queue")?, workers = 1000, on_error = restart)]
        pool: Task,
    }

    let run = App::builder().stop_timeout(STOP_TIMEOUT).scope(async |_| sleep(secs(4)).await);
    let lines = logged(run).await;
    assert!(lines.len() == 2 && lines[1].contains("more failures of its runs"), "{lines:#?}");
}

#[tokio::test(start_paused = true)]
async fn stopping_helpers_polls_each_only_a_few_times() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    const HELPERS: usize = 20_000;
    static POLLS: AtomicUsize = AtomicUsize::new(0);

    async fn helper(stop: lifespan::Stop) {
        let mut work = std::pin::pin!(async {
            stop.await;
            tokio::task::consume_budget().await;
        });
        let counted = |cx: &mut std::task::Context<'_>| {
            POLLS.fetch_add(1, Relaxed);
            work.as_mut().poll(cx)
        };
        std::future::poll_fn(counted).await;
    }

    #[lifespan]
    struct App {
        #[resource(acquire = (0..HELPERS).for_each(|_| cx.spawn(helper(cx.stop()))))]
        helpers: (),
    }

    up_and_down(App::builder()).await.unwrap();
    assert!(POLLS.load(Relaxed) <= 4 * HELPERS, "{POLLS:?}");
}

#[tokio::test(start_paused = true)]
async fn only_failures_with_the_same_text_share_a_log_line() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[task(
            run = {
                s.note("run");
                Err(if s.count("run") == 3 { "disk corrupt" } else { "timeout" })?
            },
            every = "20ms",
            on_error = restart,
        )]
        poll: Task,
    }

    let lines = logged(App::builder(Script::new()).scope(async |_| sleep(secs(1)).await)).await;
    assert!(lines.len() == 3 && lines[1].contains("disk corrupt"), "{lines:#?}");
}
