//! How the time for a stop is divided, with ordinary, zero and huge settings.

use std::time::Duration;

use lifespan::{Handle, Phase, Task, lifespan};
use tokio::time::sleep;

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, failures, secs};

/// With no input to drop after it, `a` is the last to be released.
#[lifespan]
struct App {
    #[resource(acquire = SCRIPT.get(), release = a.step("-a").await?)]
    a: Script,
    #[resource(acquire = a.step("+b").await?, release = a.step("-b").await?)]
    b: (),
    #[resource(acquire = a.step("+c").await?, release = a.step("-c").await?, release_timeout = none)]
    c: (),
    #[task(run = { stop.await; a.step("stop x").await? })]
    x: Task,
    #[task(run = { stop.await; a.step("stop y").await? })]
    y: Task,
}

thread_local!(static SCRIPT: std::cell::Cell<Script> = panic!("`app` sets the script"));

fn app(s: Script) -> AppBuilder {
    SCRIPT.set(s);
    App::builder().stop_timeout(STOP_TIMEOUT)
}

fn hanging(steps: &[&str]) -> Script {
    steps.iter().fold(Script::new(), |s, step| s.on(step, Hangs))
}

/// Stops at once, with one piece of spawned work.
async fn stop_with_work(builder: AppBuilder) -> Result<(), lifespan::Error> {
    let running = builder.start().await?;
    Handle::spawn(&running.handle(), async |app| app.a().step("work").await);
    running.shutdown().await
}

const ALL: [&str; 6] = ["work", "stop y", "stop x", "-c", "-b", "-a"];

#[tokio::test(start_paused = true)]
async fn each_release_gets_half_of_what_is_left_and_the_last_gets_all() {
    let s = hanging(&["-c", "-b", "-a"]);
    let result = app(s).scope(async |_| ()).await;
    assert_eq!(
        s.timeline(),
        "+b, +c, stop y, stop x, -c; 10s -c cancelled, -b; 15s -b cancelled, -a; 20s -a cancelled"
    );
    assert_eq!(failures(&result).len(), 3);
}

#[tokio::test(start_paused = true)]
async fn when_everything_hangs_each_stage_still_gets_its_share() {
    let s = hanging(&ALL);
    let result = stop_with_work(app(s)).await;
    let at = |event| s.times(event)[0].as_secs_f32();
    assert_eq!(["work cancelled", "stop y", "stop x"].map(at), [12.0, 12.0, 14.0]);
    assert_eq!(["stop y cancelled", "stop x cancelled"].map(at), [16.0, 16.0]);
    assert_eq!(["-c", "-b", "-a", "-a cancelled"].map(at), [16.0, 18.0, 19.0, 20.0]);
    assert_eq!(failures(&result).len(), 6);
}

#[tokio::test(start_paused = true)]
async fn the_unwind_of_a_start_that_timed_out_has_a_fresh_budget() {
    let s = hanging(&["+c"]).on("-b", Takes(9000)).on("-a", Takes(9000));
    let result = app(s).scope(async |_| ()).await;
    assert_eq!(s.timeline(), "+b, +c; 60s +c cancelled, -b; 69s -a");
    assert_eq!(failures(&result), ["c acquire Timeout"]);
}

#[tokio::test(start_paused = true)]
async fn the_shares_are_of_the_time_left_after_the_drain() {
    let s = hanging(&ALL);
    let _ = stop_with_work(app(s).drain_delay(secs(10))).await;
    let at = |event| s.times(event)[0].as_secs();
    assert_eq!(["work cancelled", "-c", "-a cancelled"].map(at), [16, 18, 20]);
}

#[tokio::test(start_paused = true)]
async fn while_draining_the_service_is_not_ready_and_nothing_is_told_to_stop() {
    let s = Script::new();
    let running = app(s).drain_delay(secs(5)).start().await.unwrap();
    let link = Handle::link(&running.handle());
    let probe = async {
        sleep(secs(4)).await;
        let app = link.get().unwrap();
        let health = Handle::health(&app).await;
        assert_eq!((health.phase(), health.is_ready()), (Phase::Draining, false));
        assert!(!Handle::stopping(&app).is_requested());
    };
    tokio::join!(running.shutdown(), probe).0.unwrap();
    assert_eq!(s.timeline(), "+b, +c; 5s stop y, stop x, -c, -b, -a");
}

#[tokio::test(start_paused = true)]
async fn neither_a_job_nor_a_failed_start_drains() {
    let s = Script::new().on("+c", Fails);
    assert!(app(s).drain_delay(secs(5)).start().await.is_err());
    app(s).drain_delay(secs(5)).scope(async |_| ()).await.unwrap();
    assert_eq!(s.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_drain_longer_than_the_stop_is_cut_and_skips_nothing() {
    for delay in [STOP_TIMEOUT, secs(3600), Duration::MAX] {
        let s = Script::new();
        stop_with_work(app(s).drain_delay(delay)).await.unwrap();
        assert_eq!(s.timeline(), "+b, +c, work; 16s stop y, stop x, -c, -b, -a");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_timeout_of_zero_is_clean_if_everything_is_prompt() {
    let s = Script::new().on("stop y", Takes(10)).on("-c", Takes(100));
    let builder = app(s).stop_timeout(Duration::ZERO).drain_delay(secs(5));
    builder.start().await.unwrap().shutdown().await.unwrap();
    assert_eq!(s.timeline(), "+b, +c, stop y; 0.01s stop x, -c; 0.11s -b, -a");
}

#[tokio::test(start_paused = true)]
async fn a_stop_timeout_of_zero_still_tries_every_release_within_a_second() {
    let s = hanging(&ALL);
    let result = stop_with_work(app(s).stop_timeout(Duration::ZERO)).await;
    assert_eq!(["stop y", "stop x", "-c", "-b", "-a"].map(|step| s.count(step)), [1; 5]);
    assert_eq!((failures(&result).len(), s.elapsed()), (6, secs(1)));
}

#[tokio::test(start_paused = true)]
async fn a_step_timeout_of_zero_fails_the_start_and_releases_what_got_through() {
    let s = hanging(&["+b"]);
    let result = app(s).step_timeout(Duration::ZERO).scope(async |_| ()).await;
    assert!(failures(&result)[0].ends_with("acquire Timeout"));
    assert_eq!((s.count("-a"), s.count("-b")), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn huge_limits_wait_for_everything() {
    let hour = Takes(3_600_000);
    let s = ALL.into_iter().fold(Script::new().on("+c", hour), |s, step| s.on(step, hour));
    let builder = app(s).step_timeout(Duration::MAX).stop_timeout(Duration::MAX);
    stop_with_work(builder).await.unwrap();
    assert_eq!(s.events(), "+b, +c, work, stop y, stop x, -c, -b, -a");
}

#[lifespan]
struct Lone {
    #[input]
    s: Script,
    #[input]
    name: String,
    #[hook(on_startup = s.note(name))]
    announce: (),
    #[resource(acquire = (), release = s.step("-off").await?, when = false)]
    off: Option<()>,
    #[resource(acquire = (), release = s.step("-writer").await?)]
    writer: (),
    #[task(run = s.step("upkeep").await?, every = "1h")]
    upkeep: Task,
    #[task(run = std::future::pending::<()>().await)]
    cancelled_at_its_turn: Task,
}

fn lone(s: Script) -> LoneBuilder {
    Lone::builder(s, "hello".into()).stop_timeout(STOP_TIMEOUT)
}

/// When work that never ends is cancelled.
async fn time_for_requests(s: Script, builder: LoneBuilder) -> Duration {
    let work = async |app: Handle<'_, Lone>| app.s().on("work", Hangs).step("work").await;
    let _ = builder.scope(async |app| drop(Handle::spawn(&app, work))).await;
    s.times("work cancelled")[0]
}

#[tokio::test(start_paused = true)]
async fn a_release_shares_its_time_only_with_others_that_have_work_to_do() {
    let s = Script::new().on("-writer", Takes(18_900));
    lone(s).scope(async |_| ()).await.unwrap();
    assert_eq!(s.elapsed(), Duration::from_millis(18_900));
}

#[tokio::test(start_paused = true)]
async fn requests_get_the_time_of_stages_that_have_nothing_to_do() {
    let s = Script::new().on("upkeep", Hangs);
    assert_eq!(time_for_requests(s, lone(s)).await, secs(12));
    let s = Script::new();
    assert_eq!(time_for_requests(s, lone(s)).await, secs(16));
    let s = Script::new();
    assert_eq!(time_for_requests(s, lone(s).with_writer(())).await, secs(19));
}
