//! Handles that leave their scope on purpose, and what the stop does about them.

use lifespan::{Handle, Task, lifespan};
use tokio::time::sleep;

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, failures, secs};

#[lifespan]
struct App {
    #[input]
    s: Script,
    #[resource(acquire = (), release = s.step("-guard").await?)]
    _guard: (),
    #[resource(acquire = (), release = s.step("-first").await?)]
    first: (),
    #[resource(acquire = (), release = s.step("-pool").await?)]
    pool: (),
    #[resource(acquire = *pool, release = s.step("-repo").await?)]
    repo: (),
    #[resource(acquire = cx.defer(s.step("-last")))]
    last: (),
    #[task(run = { stop.await; s.note("stop task") })]
    task: Task,
}

const RELEASES: &str = "-last, -repo, -pool, -first, -guard";

fn app(s: Script) -> AppBuilder {
    App::builder(s).stop_timeout(STOP_TIMEOUT)
}

#[tokio::test(start_paused = true)]
async fn spawned_work_and_what_it_spawns_end_before_tasks_are_told() {
    let s = Script::new().on("outer", Takes(2000)).on("inner", Takes(3000));
    let body = async |app: Handle<'_, App>| {
        Handle::spawn(&app, async |app| {
            app.s().step("outer").await.unwrap();
            Handle::spawn(&app, async |app| app.s().step("inner").await);
        });
    };
    app(s).scope(body).await.unwrap();
    assert_eq!(s.timeline(), format!("outer; 2s inner; 5s stop task, {RELEASES}"));
}

#[tokio::test(start_paused = true)]
async fn spawned_work_is_dropped_at_sixty_percent_and_named_with_its_call_site() {
    let s = Script::new().on("work", Hangs);
    let result = app(s)
        .scope(async |app| drop(Handle::spawn(&app, async |app| app.s().step("work").await)))
        .await;
    let site = format!("{}:{}:", file!(), line!() - 2);
    assert_eq!(s.timeline(), format!("work; 12s work cancelled, stop task, {RELEASES}"));
    assert_eq!(failures(&result), ["App spawn Cancelled"]);
    assert!(result.unwrap_err().to_string().contains(&site));
}

#[tokio::test(start_paused = true)]
async fn spawned_work_gives_its_result_or_its_panic_to_its_join_handle() {
    let s = Script::new().on("work", Panics);
    let body = async |app: Handle<'_, App>| {
        assert_eq!(Handle::spawn_blocking(&app, |_| 7).await.unwrap(), 7);
        let panicked = Handle::spawn(&app, async |app| app.s().step("work").await).await;
        assert!(panicked.unwrap_err().is_panic());
    };
    app(s).scope(body).await.unwrap();
}

#[tokio::test]
async fn work_spawned_from_another_runtime_outlives_that_runtime() {
    let s = Script::new();
    let running = App::builder(s).start().await.unwrap();
    let held = Handle::hold(&running.handle());
    let elsewhere = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let _inside = runtime.enter();
        Handle::spawn(&held, async |app| app.s().work("away", Handle::stopping(&app)).await);
    });
    elsewhere.join().unwrap();
    running.shutdown().await.unwrap();
    assert_eq!(s.events(), format!("run away, stop away, stop task, {RELEASES}"));
}

#[tokio::test(start_paused = true)]
async fn releases_wait_for_a_hold() {
    let s = Script::new();
    let body = async |app: Handle<'_, App>| {
        let held = Handle::hold(&app);
        tokio::spawn(async move {
            sleep(secs(15)).await;
            held.s().note("let go");
        });
    };
    app(s).scope(body).await.unwrap();
    assert_eq!(s.timeline(), format!("stop task; 15s let go, {RELEASES}"));
}

#[tokio::test(start_paused = true)]
async fn releases_wait_for_a_hold_or_work_that_appears_after_links_have_closed() {
    let s = Script::new().on("work", Takes(2000));
    let running = app(s).start().await.unwrap();
    let link = Handle::link(&running.handle());
    tokio::spawn(async move {
        let leased = link.get().unwrap();
        sleep(secs(2)).await;
        assert!(link.get().is_err());
        let held = Handle::hold(&leased);
        drop(leased);
        sleep(secs(2)).await;
        Handle::spawn(&held, async |app| {
            let s = *app.s();
            drop(app);
            s.step("work").await
        });
    });
    sleep(secs(1)).await;
    running.shutdown().await.unwrap();
    assert_eq!(s.timeline(), format!("1s stop task; 4s work; 6s {RELEASES}"));
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_is_never_dropped_keeps_its_field_and_what_that_depends_on() {
    let s = Script::new();
    let running = app(s).start().await.unwrap();
    let link = Handle::link(&running.handle());
    let held = Handle::hold(&link.field::<app::Repo>().unwrap());
    let site = format!("{}:{}:", file!(), line!() - 1);
    let result = running.shutdown().await;

    assert_eq!(s.timeline(), "stop task; 16.2s -last, -first, -guard");
    assert_eq!(
        failures(&result),
        ["repo hold Overstayed", "repo release Kept", "pool release Kept"]
    );
    assert!(result.unwrap_err().to_string().contains(&site));

    sleep(secs(100)).await;
    drop(held);
    s.until_seen("-pool").await;
    assert!(s.timeline().ends_with("-guard; 116.2s -repo, -pool"));
}

#[tokio::test(start_paused = true)]
async fn fields_that_are_let_go_together_are_still_released_in_reverse() {
    let s = Script::new().on("-last", Takes(1000)).on("-repo", Takes(1000));
    let mut held = None;
    let result = app(s).scope(async |app| held = Some(Handle::hold(&app))).await;
    assert_eq!(
        failures(&result),
        [
            "App hold Overstayed",
            "last release Kept",
            "repo release Kept",
            "pool release Kept",
            "first release Kept"
        ]
    );
    drop(held);
    s.until_seen("-first").await;
    assert_eq!(s.timeline(), "stop task; 16.2s -guard, -last; 17.2s -repo; 18.2s -pool, -first");
}

#[tokio::test(start_paused = true)]
async fn a_link_works_until_the_releases_and_never_for_a_later_run() {
    let s = Script::new().on("work", Takes(2000)).on("-last", Takes(2000));
    let running = app(s).start().await.unwrap();
    let link = Handle::link(&running.handle());
    Handle::spawn(&running.handle(), async |app| app.s().step("work").await);
    let probes = async {
        sleep(secs(1)).await;
        assert!(link.get().is_ok());
        sleep(secs(2)).await;
        assert_eq!(link.field::<app::First>().unwrap_err().status(), 503);
    };
    tokio::join!(running.shutdown(), probes).0.unwrap();

    app(s).scope(async |_| assert!(link.get().is_err())).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_task_can_spawn_through_a_link_after_the_requests_work_was_cancelled() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[task(run = {
            stop.await;
            let link = Handle::link(&app);
            Handle::spawn(&link.get()?, async |app| app.s().step("flush").await).await??
        })]
        outbox: Task,
    }

    let s = Script::new().on("work", Hangs).on("flush", Takes(1000));
    let body = async |app: Handle<'_, App>| {
        Handle::spawn(&app, async |app| app.s().step("work").await);
    };
    let result = App::builder(s).stop_timeout(STOP_TIMEOUT).scope(body).await;
    assert_eq!(s.timeline(), "work; 15s work cancelled, flush");
    assert_eq!(failures(&result), ["App spawn Cancelled"]);
}

#[lifespan]
struct Numbered {
    #[input]
    number: u8,
}

#[tokio::test(start_paused = true)]
async fn a_handle_that_outlasts_its_run_is_not_given_to_the_next() {
    let first = Numbered::builder(1).start().await.unwrap();
    let link = Handle::link(&first.handle());
    let kept = link.get().unwrap();
    assert_eq!(failures(&first.shutdown().await), ["Numbered hold Overstayed"]);

    let second = Numbered::builder(2).start().await.unwrap();
    assert_eq!(*Handle::link(&second.handle()).get().unwrap().number(), 2);
    assert_eq!(*kept.number(), 1);
    second.shutdown().await.unwrap();
}
