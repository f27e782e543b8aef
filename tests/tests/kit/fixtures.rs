//! A `Fixture` is released by its drop, on every kind of test runtime.

use std::time::Duration;

use lifespan::testing::{Fault, Fixture, Inject};
use lifespan::{Action, Task, lifespan};
use lifespan_tests::Events;
use rstest::{fixture, rstest};
use sqlx::SqlitePool;
use tokio::runtime::{Builder, Runtime};
use tokio::time::{Instant, sleep};

use crate::panic_of;

#[lifespan]
struct Shop {
    #[input]
    events: Events,
    #[resource(
        acquire = events.push("open"),
        release = { sleep(Duration::from_millis(5)).await; events.push("close") },
    )]
    door: (),
    #[task(run = events.push("tick"), every = "10m")]
    clock: Task,
}

#[derive(Clone, Copy, Debug)]
enum Flavor {
    CurrentThread,
    Paused,
    MultiThread,
}

/// What `#[tokio::test]` makes, so that a test can look at what is left after another.
fn runtime(flavor: Flavor) -> Runtime {
    match flavor {
        Flavor::CurrentThread => Builder::new_current_thread().enable_all().build(),
        Flavor::Paused => Builder::new_current_thread().enable_all().start_paused(true).build(),
        Flavor::MultiThread => Builder::new_multi_thread().worker_threads(1).enable_all().build(),
    }
    .unwrap()
}

#[fixture]
async fn started(#[default(Events::default())] events: Events) -> Fixture<Shop> {
    Fixture::start(Shop::builder(events).without_tasks()).await
}

#[rstest]
fn it_is_released_however_the_test_ends(
    #[values(Flavor::CurrentThread, Flavor::Paused, Flavor::MultiThread)] flavor: Flavor,
    #[values(false, true)] panics: bool,
) {
    let events = Events::default();
    let test = async {
        let _shop = started(events.clone()).await;
        assert!(!panics, "an assertion");
    };
    if panics {
        assert_eq!(runtime(flavor).block_on(panic_of(test)), "an assertion");
    } else {
        runtime(flavor).block_on(test);
    }
    assert_eq!(events.take(), ["open", "close"]);
}

#[rstest]
fn a_failed_release_fails_the_test_unless_that_has_already_failed(
    #[values(Flavor::CurrentThread, Flavor::Paused, Flavor::MultiThread)] flavor: Flavor,
    #[values(false, true)] panics: bool,
) {
    let message = runtime(flavor).block_on(panic_of(async {
        let builder = Shop::builder(Events::default());
        let _shop = Fixture::start(builder.inject("door", Action::Release, Fault::Error)).await;
        assert!(!panics, "an assertion");
    }));
    let expected = if panics { "an assertion" } else { "door (release): injected error" };
    assert!(message.ends_with(expected), "{message}");
}

#[fixture]
async fn jammed() -> Fixture<Shop> {
    let builder = Shop::builder(Events::default());
    Fixture::start(builder.inject("door", Action::Release, Fault::Hang)).await
}

#[rstest]
#[tokio::test(start_paused = true)]
#[should_panic(expected = "door (release): did not finish")]
async fn rstest_drops_its_argument_within_the_test(#[future(awt)] jammed: Fixture<Shop>) {
    assert_eq!(jammed.handle().events().so_far()[0], "open");
}

#[rstest]
#[tokio::test]
async fn two_may_be_dropped_in_any_order(
    #[future(awt)] started: Fixture<Shop>,
    #[future(awt)]
    #[from(started)]
    second: Fixture<Shop>,
) {
    let events = [&started, &second].map(|it| it.handle().events().clone());
    drop(started);
    assert_eq!(events.each_ref().map(|it| it.so_far().len()), [2, 1]);
    drop(second);
    assert_eq!(events[1].take(), ["open", "close"]);
}

#[tokio::test]
async fn a_failed_start_fails_the_test() {
    let builder = Shop::builder(Events::default()).inject("door", Action::Acquire, Fault::Error);
    assert!(panic_of(Fixture::start(builder)).await.starts_with("Shop failed to start"));
}

#[rstest]
fn a_pool_closes_though_the_test_has_only_just_let_go_of_a_connection(
    #[values(Flavor::CurrentThread, Flavor::MultiThread)] flavor: Flavor,
) {
    #[lifespan]
    struct App {
        #[resource(acquire = SqlitePool::connect("sqlite::memory:").await?, release = db.close().await)]
        db: SqlitePool,
    }

    let db = runtime(flavor).block_on(async {
        let app = Fixture::start(App::builder()).await;
        let db = app.handle().db().clone();
        sqlx::query("select 1").execute(&db).await.unwrap();
        db
    });
    assert_eq!((db.is_closed(), db.size()), (true, 0));
}

#[rstest]
#[tokio::test]
async fn the_test_and_the_lifespan_share_one_paused_clock(#[values(true, false)] before: bool) {
    let events = Events::default();
    before.then(tokio::time::pause);
    let _shop = Fixture::start(Shop::builder(events.clone())).await;
    (!before).then(tokio::time::pause);
    let ticks = || events.take().iter().filter(|event| *event == "tick").count();
    sleep(Duration::from_secs(60)).await;
    ticks();

    let began = Instant::now();
    std::thread::sleep(Duration::from_millis(30));
    assert_eq!(began.elapsed(), Duration::ZERO, "time stands still while the test works");
    for _ in 0..20 {
        sleep(Duration::from_secs(3600)).await;
        assert_eq!(ticks(), 6);
    }
}

#[tokio::test(start_paused = true)]
async fn tasks_run_while_a_paused_test_only_yields() {
    let _shop = Fixture::start(Shop::builder(Events::default())).await;
    let (began, task) = (Instant::now(), tokio::spawn(async {}));
    while !task.is_finished() {
        tokio::task::yield_now().await;
    }
    assert_eq!(began.elapsed(), Duration::ZERO);
}
