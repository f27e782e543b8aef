//! `assert_unwinds` finds tokio tasks that outlive the lifespan.

use std::future::pending;
use std::sync::Once;
use std::time::Duration;

use lifespan::testing::assert_unwinds;
use lifespan::{Task, lifespan};
use sqlx::SqlitePool;
use sqlx::sqlite::SqlitePoolOptions;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::panic_of;

async fn vacuum(db: SqlitePool) {
    loop {
        let _ = sqlx::query("vacuum").execute(&db).await;
        sleep(Duration::from_secs(3600)).await;
    }
}

#[tokio::test]
async fn a_bare_spawn_with_a_cloned_pool_is_found_and_its_field_named() {
    #[lifespan]
    struct App {
        #[resource(acquire = SqlitePool::connect("sqlite::memory:").await?, release = db.close().await)]
        db: SqlitePool,
        #[hook(on_startup = drop(tokio::spawn(vacuum(db.clone()))))]
        housekeeping: (),
        #[resource(acquire = 1)]
        later: u8,
    }

    let report = panic_of(assert_unwinds(App::builder)).await;
    assert!(report.starts_with("`App` does not unwind with no fault:\n1 tokio task"), "{report}");
    assert!(report.contains("if `housekeeping` does not run"), "{report}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_spawns_is_named_among_others() {
    #[lifespan]
    struct App {
        #[task(run = { tokio::spawn(pending::<()>()); stop.await })]
        careless: Task,
        #[task(run = stop.await)]
        careful: Task,
    }

    let report = panic_of(assert_unwinds(App::builder)).await;
    assert!(report.contains("if `careless` does not run"), "{report}");
}

#[tokio::test(start_paused = true)]
async fn one_that_is_left_only_after_a_fault_is_found() {
    #[lifespan]
    struct App {
        #[resource(acquire = tokio::spawn(pending()))]
        poller: JoinHandle<()>,
        #[hook(on_startup = (), on_shutdown = poller.abort())]
        migrate: (),
    }

    let report = panic_of(assert_unwinds(App::builder)).await;
    assert!(report.contains("\"migrate\", Action::Acquire, Fault::Error)`:\n1 tokio"), "{report}");
}

#[lifespan]
struct Sound {
    #[resource(
        acquire = SqlitePoolOptions::new().min_connections(2).connect("sqlite::memory:").await?,
        check = sqlx::query("select 1").execute(db).await?,
        release = db.close().await,
    )]
    db: SqlitePool,
    #[resource(acquire = SqlitePool::connect("sqlite::memory:").await?)]
    only_dropped: SqlitePool,
    #[resource(acquire = tokio::spawn(pending()), release = poller.abort())]
    poller: JoinHandle<()>,
    #[hook(on_shutdown = drop(tokio::spawn(sleep(Duration::from_millis(10)))))]
    goodbye: (),
}

#[rstest::rstest]
#[case(tokio::runtime::Builder::new_current_thread())]
#[case(tokio::runtime::Builder::new_multi_thread())]
fn tasks_that_end_with_their_resource_or_belong_to_the_test_pass(
    #[case] mut runtime: tokio::runtime::Builder,
) {
    let runtime = runtime.enable_all().build().unwrap();
    runtime.spawn(pending::<()>());
    runtime.block_on(assert_unwinds(Sound::builder));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_started_once_for_the_process_passes() {
    static EXPORTER: Once = Once::new();
    #[lifespan]
    struct App {
        #[hook(on_startup = EXPORTER.call_once(|| drop(tokio::spawn(pending::<()>()))))]
        telemetry: (),
    }

    assert_unwinds(App::builder).await;
    assert!(EXPORTER.is_completed());
}

#[tokio::test(start_paused = true)]
async fn a_task_that_ends_within_a_second_of_the_teardown_passes() {
    #[lifespan]
    struct App {
        #[hook(on_shutdown = drop(tokio::spawn(sleep(Duration::from_millis(200)))))]
        goodbye: (),
    }

    let began = tokio::time::Instant::now();
    assert_unwinds(App::builder).await;
    assert!(began.elapsed() >= Duration::from_millis(200), "the task is waited for");
}
