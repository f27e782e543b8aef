//! `first_after`, `jitter`, `timeout` and `on_error = skip` on a task with `every`.

use std::time::Duration;

use lifespan::{Event, Handle, Status, Task, WallClock, lifespan};
use tokio::time::sleep;

use crate::calendars::utc;
use crate::script::Act::*;
use crate::script::{Script, failures, report, secs, up_and_down};
use crate::spawned::logged;

#[lifespan]
struct Delayed {
    #[input]
    s: Script,
    #[input]
    jitter: Duration,
    #[task(run = s.step("job").await?, every = "3s", first_after = "2 s", jitter = jitter)]
    job: Task,
}

#[tokio::test(start_paused = true)]
async fn first_after_delays_the_first_run_and_events_tell_each_time() {
    let (s, noon) = (Script::new(), utc("2027-01-04 12:00"));
    let builder = Delayed::builder(s, Duration::ZERO).wall_clock(WallClock::at(noon));
    let builder = builder.on_event(move |event| match event {
        Event::TaskScheduled { at, .. } => {
            s.note(format!("next {:?}", at.duration_since(noon).unwrap()))
        }
        Event::TaskSucceeded { at, .. } => {
            s.note(format!("done {:?}", at.duration_since(noon).unwrap()))
        }
        _ => {}
    });
    builder.scope(async |_| sleep(secs(6)).await).await.unwrap();
    assert_eq!(s.timeline(), "next 2s; 2s job, done 2s, next 5s; 5s job, done 5s, next 8s");
}

#[tokio::test(start_paused = true)]
async fn jitter_spreads_the_runs_and_does_not_add_up() {
    fastrand::seed(7);
    let s = Script::new();
    Delayed::builder(s, secs(1)).scope(async |_| sleep(secs(301)).await).await.unwrap();
    let late = s.times("job").into_iter().zip(0..).map(|(run, n)| run - secs(2 + 3 * n));
    let late: Vec<_> = late.map(|late| late.as_millis()).collect();
    assert_eq!(late.len(), 100);
    let (least, most) = (*late.iter().min().unwrap(), *late.iter().max().unwrap());
    assert!(least < 200 && (800..=1000).contains(&most), "{late:?}");
}

#[tokio::test(start_paused = true)]
async fn jitter_is_cut_to_the_interval() {
    let s = Script::new();
    Delayed::builder(s, secs(3600)).scope(async |_| sleep(secs(33)).await).await.unwrap();
    assert!((10..=11).contains(&s.count("job")), "{}", s.timeline());
}

#[lifespan]
struct Bounded {
    #[input]
    s: Script,
    #[task(run = s.step("job").await?, every = "3s", timeout = "1s")]
    job: Task,
}

#[tokio::test(start_paused = true)]
async fn a_run_past_its_timeout_is_cancelled_and_has_failed() {
    let s = Script::new().on("job", Takes(900)).on("job", Hangs);
    let result = up_and_down(Bounded::builder(s)).await;
    assert_eq!(s.timeline(), "job; 3s job; 4s job cancelled");
    assert_eq!(failures(&result), ["job run Timeout"]);
    assert!(report(result).contains("did not finish in 1.0s; to allow more, raise its `timeout`"));
}

#[lifespan]
struct Skipping {
    #[input]
    s: Script,
    #[task(
        run = {
            Handle::spawn(&app, async |app| app.s().work("child", Handle::stopping(&app)).await);
            s.step("job").await?
        },
        every = "4s",
        timeout = "1s",
        on_error = skip,
    )]
    job: Task,
}

#[tokio::test(start_paused = true)]
async fn a_skipped_run_ends_its_children_and_the_next_comes_at_its_time() {
    let s = Script::new().on("job", Hangs).on("job", FailsAfter(500));
    up_and_down(Skipping::builder(s)).await.unwrap();
    let expected = "job, run child; 1s job cancelled, stop child; 4s job, run child; 4.5s stop child; \
                    8s job, run child; 10s stop child";
    assert_eq!(s.timeline(), expected);
}

#[lifespan]
struct OnAThread {
    #[input]
    s: Script,
    #[task(run = s.step_on_thread("job")?, blocking, every = "3s", timeout = "1s", on_error = skip)]
    job: Task,
}

#[tokio::test(start_paused = true)]
async fn a_thread_past_its_timeout_holds_up_the_next_run() {
    let s = Script::new().on("job", Blocks);
    let body = async |app: Handle<'_, OnAThread>| {
        s.despite_blocking(sleep(secs(2))).await;
        assert_eq!(Handle::health(&app).await.status("job"), Some(Status::Degraded));
        s.despite_blocking(sleep(secs(8))).await;
        assert_eq!(s.count("job"), 1);
        s.unblock();
        let began = std::time::Instant::now();
        while Handle::health(&app).await.last_success("job").is_none() {
            assert!(began.elapsed() < secs(60), "no run succeeded: {}", s.count("job"));
            sleep(secs(1)).await;
        }
    };
    let lines = logged(async { OnAThread::builder(s).scope(body).await.unwrap() }).await;
    assert!(lines[0].contains("the next run waits for its thread"), "{lines:#?}");
}

#[lifespan]
struct Parent {
    #[input]
    s: Script,
    #[mount(with = Skipping::builder(*s), on_error = degrade)]
    child: Option<Skipping>,
}

#[tokio::test(start_paused = true)]
async fn a_task_in_an_optional_mount_keeps_its_own_on_error() {
    let s = Script::new().on("job", Fails);
    up_and_down(Parent::builder(s)).await.unwrap();
    assert_eq!(s.times("job"), [0, 4, 8].map(secs));
}
