//! One library's struct, required in one service and optional in another.

use lifespan::{Handle, Status, Task, lifespan};
use tokio::time::sleep;

use crate::script::Act::*;
use crate::script::{Script, failures, secs, up_and_down};

#[lifespan]
struct Search {
    #[input]
    s: Script,
    #[resource(acquire = s.step("+client").await?, release = s.note("-client"), check = s.step("ping").await?)]
    client: (),
    #[hook(on_shutdown = s.note("goodbye"))]
    goodbye: (),
    #[resource(acquire = { s.step("+index").await?; 7 }, release = s.note("-index"))]
    index: u8,
    #[task(run = s.work("indexer", stop).await?)]
    indexer: Task,
}

#[lifespan]
struct Required {
    #[input]
    s: Script,
    #[mount(with = Search::builder(*s), retry = 2)]
    search: Search,
}

#[lifespan]
struct Optional {
    #[input]
    s: Script,
    #[mount(with = { s.step("with").await?; Search::builder(*s) }, on_error = degrade)]
    search: Option<Search>,
    #[resource(acquire = { s.note("+page"); search.is_some() }, release = s.note("-page"), on_change = rebuild)]
    page: bool,
}

fn failing(step: &str, times: usize) -> Script {
    (0..times).fold(Script::new(), |s, _| s.on(step, Fails))
}

#[tokio::test(start_paused = true)]
async fn retry_on_a_mount_repeats_the_step_that_failed() {
    let s = failing("+index", 2);
    up_and_down(Required::builder(s)).await.unwrap();
    assert_eq!((s.count("+client"), s.count("+index"), s.count("-index")), (1, 3, 1));

    let result = up_and_down(Required::builder(failing("+index", 3))).await;
    assert_eq!(failures(&result), ["search.index acquire Error"]);
}

#[tokio::test(start_paused = true)]
async fn a_child_that_never_comes_up_is_none_and_what_it_acquired_is_released() {
    let s = failing("+index", 100);
    let running = Optional::builder(s).start().await.unwrap();
    sleep(secs(60)).await;
    let app = running.handle();
    let health = Handle::health(&app).await;
    assert!(health.is_ready() && app.search().is_none() && !app.page());
    assert_eq!(health.status("search"), Some(Status::Degraded));
    drop(app);
    running.shutdown().await.unwrap();

    assert!(s.events().ends_with("-page, -client"), "{}", s.events());
    assert_eq!((s.count("run indexer"), s.count("goodbye")), (0, 0));
    assert!((5..20).contains(&s.count("+index")), "{}", s.events());
}

#[tokio::test(start_paused = true)]
async fn a_child_that_comes_up_late_is_published_whole_and_stops_in_order() {
    for step in ["with", "+client", "+index"] {
        let s = failing(step, 3);
        let running = Optional::builder(s).start().await.unwrap();
        let link = Handle::link(&running.handle());
        assert!(link.get().unwrap().search().is_none());
        sleep(secs(10)).await;

        let app = link.get().unwrap();
        assert_eq!((app.search().map(|search| *search.index()), *app.page()), (Some(7), true));
        assert_eq!(Handle::health(&app).await.status("search"), Some(Status::Up));
        assert_eq!(s.count("run indexer"), 1);
        drop(app);
        s.forget();
        running.shutdown().await.unwrap();
        assert_eq!(s.events(), "stop indexer, -page, -index, goodbye, -client", "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_optional_child_that_is_unwell_neither_stops_the_service_nor_makes_it_unready() {
    let s = Script::new().on("ping", Takes(0)).on("ping", Fails).on("run indexer", Fails);
    let running = Optional::builder(s).start().await.unwrap();
    sleep(secs(10)).await;
    let health = Handle::health(&running.handle()).await;
    assert_eq!(health.status("search.client"), Some(Status::Degraded));
    assert!(health.is_ready());
    assert_eq!(s.count("run indexer"), 2);
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_stop_gives_a_child_that_hangs_in_the_background_only_a_second() {
    let s = failing("+index", 1).on("+index", Hangs);
    let running = Optional::builder(s).start().await.unwrap();
    sleep(secs(1)).await;
    running.shutdown().await.unwrap();
    assert!(s.elapsed() <= secs(2), "{}", s.timeline());
    assert_eq!(s.count("-client"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_child_that_came_up_while_its_parent_was_still_starting_gets_its_tasks() {
    #[lifespan]
    struct Slow {
        #[input]
        s: Script,
        #[mount(with = Search::builder(*s), on_error = degrade)]
        search: Option<Search>,
        #[hook(on_startup = sleep(secs(2)).await)]
        warm_up: (),
    }

    let s = failing("+index", 1);
    up_and_down(Slow::builder(s)).await.unwrap();
    assert_eq!(s.count("run indexer"), 1);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_tried_again_in_an_optional_child_only_degrades_it() {
    #[lifespan]
    struct Jobs {
        #[input]
        s: Script,
        #[input]
        ticket: u8,
        #[task(run = { _ = (ticket, stop); s.step("migrate").await? }, once, take = [ticket])]
        migrate: Task,
        #[task(run = s.work("job", stop).await?, after = [migrate], when = s.step("when").await.map(|()| true)?)]
        job: Task,
    }

    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[mount(with = Jobs::builder(*s, 1), on_error = degrade)]
        jobs: Option<Jobs>,
    }

    for (step, field) in [("migrate", "jobs.migrate"), ("when", "jobs")] {
        let s = failing(step, 1);
        let running = App::builder(s).start().await.unwrap();
        sleep(secs(10)).await;
        let health = Handle::health(&running.handle()).await;
        assert!(health.is_ready() && health.status(field) == Some(Status::Degraded), "{health:?}");
        running.shutdown().await.unwrap();
        assert_eq!(s.count("run job"), 0);
    }
}
