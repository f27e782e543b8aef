//! `assert_unwinds` tries every step, and tells a sound struct from an unsound one.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use lifespan::testing::assert_unwinds;
use lifespan::{BoxError, Handle, Stop, Task, lifespan};
use lifespan_tests::Events;
use sqlx::SqlitePool;
use tokio::sync::{Notify, mpsc};

use crate::panic_of;

#[lifespan]
struct Child {
    #[input]
    events: Events,
    #[resource(acquire = events.push("+c"), release = events.push("-c"))]
    c: (),
}

#[lifespan]
struct Parent {
    #[input]
    events: Events,
    #[resource(acquire = events.push("+a"), check = (), release = events.push("-a"), retry = 50)]
    a: (),
    #[mount(with = Child::builder(events.clone()))]
    child: Child,
    #[resource(acquire = events.push("+off"), when = false)]
    off: Option<()>,
    #[resource(acquire = events.push("+replaced"))]
    replaced: (),
    #[per_request(acquire = events.push("+request"))]
    request: (),
    #[task(run = { stop.await; events.push("t") })]
    t: Task,
}

#[tokio::test(start_paused = true)]
async fn every_step_gets_every_fault_in_a_run_of_its_own() {
    let mut runs = Vec::new();
    let began = tokio::time::Instant::now();
    assert_unwinds(|| {
        runs.push(Events::default());
        Parent::builder(runs[runs.len() - 1].clone()).with_replaced(())
    })
    .await;
    assert!(began.elapsed().as_millis() < 100, "no hang or retry is waited out");

    let runs: Vec<_> = runs.iter().map(|events| events.take().join(" ")).collect();
    let expected = [
        ("+a +c t -c -a", 1), // no fault
        ("", 3),              // a's acquire
        ("+a -a", 2),         // a's check
        ("+a +c t -c", 3),    // a's release
        ("+a -a", 6),         // the mount, and c's acquire
        ("+a +c t -a", 3),    // c's release
        ("", 3),              // `replaced`, for which nothing is started
        ("+a +c -c -a", 3),   // the task
    ];
    assert_eq!(runs, expected.map(|(run, times)| vec![run; times]).concat());
}

async fn produce(jobs: &mpsc::Sender<u8>, stop: Stop) -> Result<(), BoxError> {
    tokio::select! {
        () = jobs.closed() => Err("the consumer has gone".into()),
        () = stop => Ok(()),
    }
}

#[lifespan(concurrent)]
struct Service {
    #[resource(
        acquire = SqlitePool::connect("sqlite::memory:").await?,
        check = db.acquire().await?,
        release = db.close().await,
    )]
    db: SqlitePool,
    #[resource(acquire = db.acquire().await?, release = connection.close().await?)]
    connection: sqlx::pool::PoolConnection<sqlx::Sqlite>,
    #[resource(acquire = { cx.spawn(cx.stop()); 1 }, on_error = degrade)]
    cache: Option<u8>,
    #[input]
    jobs: mpsc::Sender<u8>,
    #[input]
    queue: mpsc::Receiver<u8>,
    #[task(run = { stop.await; queue.close() }, take = [queue])]
    consumer: Task,
    #[task(run = produce(jobs, stop).await?, after = [consumer])]
    producer: Task,
    #[task(run = (), once)]
    warm_up: Task,
    #[task(run = (), every = "1h", on_error = restart, after = [warm_up])]
    sweeper: Task,
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sound_service_with_a_real_database_passes_on_real_time() {
    assert_unwinds(|| {
        let (jobs, queue) = mpsc::channel(1);
        Service::builder(jobs, queue)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_release_that_waits_for_a_task_which_never_started_is_found() {
    #[lifespan]
    struct Unsound {
        #[resource(acquire = Notify::new(), release = flushed.notified().await)]
        flushed: Notify,
        #[hook(on_startup = ())]
        migrate: (),
        #[task(run = { stop.await; flushed.notify_one() })]
        writer: Task,
    }

    let report = panic_of(assert_unwinds(Unsound::builder)).await;
    let lines: Vec<_> = report.lines().collect();
    assert_eq!(
        lines[..3],
        [
            r#"`Unsound` does not unwind after `.inject("migrate", Action::Acquire, Fault::Error)`:"#,
            "Unsound failed to start",
            "  - migrate (acquire): injected error",
        ]
    );
    assert!(lines[3].starts_with("  - flushed (release): did not finish"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_release_that_relies_on_a_later_release_is_found_in_a_child() {
    #[lifespan]
    struct Unsound {
        #[resource(acquire = false.into(), release = assert!(empty.into_inner()))]
        empty: AtomicBool,
        #[hook(on_shutdown = empty.store(true, Ordering::Relaxed))]
        flush: (),
    }
    #[lifespan]
    struct Outer {
        #[mount(with = Unsound::builder())]
        inner: Unsound,
    }

    let report = panic_of(assert_unwinds(Outer::builder)).await;
    assert!(report.contains(r#""inner.flush", Action::Release, Fault::Error"#), "{report}");
    assert!(report.contains("inner.empty (release): panicked"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_release_is_made_to_hang_even_if_its_acquire_needs_a_retry() {
    #[lifespan]
    struct App {
        #[input]
        events: Events,
        #[resource(
            acquire = {
                events.push("try");
                (events.so_far().len() > 1).then_some(()).ok_or("not yet")?;
            },
            release = events.push("release"),
            retry = 1,
        )]
        db: (),
    }

    let mut runs = Vec::new();
    assert_unwinds(|| {
        runs.push(Events::default());
        App::builder(runs[runs.len() - 1].clone())
    })
    .await;
    let runs: Vec<_> = runs.iter().map(|events| events.take().join(" ")).collect();
    assert_eq!(runs, ["try try release", "", "", "", "try try", "try try", "try try"]);
}

#[tokio::test(start_paused = true)]
async fn a_handle_that_only_a_healthy_task_lets_go_is_found() {
    #[lifespan]
    struct Unsound {
        #[resource(acquire = Mutex::default())]
        sessions: Mutex<Vec<Handle<'static, Unsound>>>,
        #[task(run = { stop.await; sessions.lock().unwrap().clear() })]
        reaper: Task,
        #[task(run = sessions.lock().unwrap().push(Handle::hold(&app)), once)]
        greeter: Task,
    }

    let report = panic_of(assert_unwinds(Unsound::builder)).await;
    assert!(report.contains(r#""reaper", Action::Run"#), "{report}");
    assert!(report.contains("`Handle::hold` at"), "{report}");
}

#[tokio::test]
async fn a_struct_that_cannot_start_does_not_pass_for_lack_of_runs() {
    #[lifespan]
    struct Broken {
        #[resource(acquire = "http".parse()?)]
        port: u16,
    }

    let report = panic_of(assert_unwinds(Broken::builder)).await;
    assert!(
        report.starts_with("`Broken` fails with no fault:\nBroken failed to start"),
        "{report}"
    );
}

#[tokio::test(start_paused = true)]
async fn no_run_waits_for_the_drain_of_a_production_builder() {
    let (began, drain) = (tokio::time::Instant::now(), std::time::Duration::from_secs(5));
    assert_unwinds(|| Child::builder(Events::default()).drain_delay(drain)).await;
    assert!(began.elapsed() < drain, "{:?}", began.elapsed());
}
