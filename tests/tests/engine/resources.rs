//! A resource's keys: `timeout`, `retry`, `when`, `check`, `on_error = degrade` and `take`.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use lifespan::{Handle, Retry, Status, Task, lifespan};
use tokio::time::sleep;

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, Value, failures, report, secs, up_and_down};

#[lifespan]
struct Retried {
    #[input]
    s: Script,
    #[input]
    retry: Retry,
    #[resource(
        acquire = { cx.defer(s.step("clean up")); s.step("acquire").await? },
        check = s.step("check").await?,
        release = s.step("release").await?,
        timeout = "5s",
        retry = retry,
    )]
    db: (),
    #[hook(on_startup = s.note("next"))]
    next: (),
}

fn gaps(times: &[Duration]) -> Vec<u128> {
    times.windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect()
}

#[tokio::test(start_paused = true)]
async fn each_failed_attempt_is_unwound_before_the_next() {
    let s = Script::new().on("acquire", Fails).on("acquire", Panics).on("acquire", Hangs);
    let s = s.on("check", Fails);
    up_and_down(Retried::builder(s, Retry::times(4))).await.unwrap();
    assert_eq!(
        s.events(),
        "acquire, clean up, acquire, clean up, acquire, acquire cancelled, clean up, \
         acquire, check, release, clean up, acquire, check, next, release, clean up"
    );
}

#[tokio::test(start_paused = true)]
async fn delays_double_with_jitter_and_the_last_failure_fails_the_start() {
    let s = Script::new().on("acquire", Fails).on("acquire", Fails).on("acquire", Fails);
    let s = s.on("acquire", Panics);
    let result = up_and_down(Retried::builder(s, Retry::times(3))).await;
    assert_eq!(failures(&result), ["db acquire Panic"]);
    assert_eq!(s.count("clean up"), 4);

    let gaps = gaps(&s.times("acquire"));
    assert_eq!(gaps.len(), 3);
    for (gap, least) in gaps.into_iter().zip([100, 200, 400]) {
        assert!((least..=2 * least + 1).contains(&gap), "{gap} ms after {least} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn either_bound_on_the_delay_overrides_the_default_of_the_other() {
    let short = Retry::times(1).max_delay(Duration::from_millis(10));
    let long = Retry::times(1).min_delay(secs(30));
    let zero = Retry::times(1).min_delay(Duration::ZERO).max_delay(Duration::ZERO);
    for (retry, range) in [(short, 10..=21), (long, 30_000..=60_001), (zero, 1..=3)] {
        let s = Script::new().on("acquire", Fails);
        up_and_down(Retried::builder(s, retry)).await.unwrap();
        let gap = gaps(&s.times("acquire"))[0];
        assert!(range.contains(&gap), "{gap} ms for {retry:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_does_not_wait_for_the_next_attempt() {
    let s = Script::new().on("acquire", Fails);
    let builder = Retried::builder(s, Retry::times(u32::MAX).min_delay(Duration::MAX));
    builder.stop_on(sleep(secs(3))).serve(()).await.unwrap();
    assert_eq!((s.events().as_str(), s.elapsed()), ("acquire, clean up", secs(3)));
}

#[tokio::test(start_paused = true)]
async fn a_stop_bounds_the_clean_up_of_a_failed_attempt() {
    let s = Script::new().on("acquire", Fails).on("clean up", Hangs);
    let builder = Retried::builder(s, Retry::times(1)).stop_timeout(STOP_TIMEOUT);
    builder.stop_on(sleep(secs(2))).serve(()).await.unwrap();
    assert_eq!(s.timeline(), "acquire, clean up; 22.2s clean up cancelled");
}

#[tokio::test(start_paused = true)]
async fn a_value_that_fails_its_first_check_is_released_and_fails_the_start() {
    for (act, kind) in [(Fails, "Error"), (Panics, "Panic"), (Hangs, "Timeout")] {
        let s = Script::new().on("check", act);
        let result = up_and_down(Retried::builder(s, Retry::times(0))).await;
        assert_eq!(failures(&result), [format!("db check {kind}")]);
        assert_eq!(
            s.events().replace("check cancelled, ", ""),
            "acquire, check, release, clean up"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_check_decides_readiness_and_stops_nothing() {
    let s = Script::new().on("check", Works).on("check", Fails).on("check", Hangs);
    let ready = Retried::builder(s, Retry::times(0)).scope(async |app| {
        let mut ready = Vec::new();
        for _ in 0..3 {
            ready.push(Handle::health(&app).await.is_ready());
            sleep(secs(6)).await;
        }
        ready
    });
    assert_eq!(ready.await.unwrap(), [false, false, true]);
    assert_eq!(s.times("check cancelled"), [secs(11)]);
}

#[tokio::test(start_paused = true)]
async fn a_check_in_progress_is_over_before_the_release() {
    let s = Script::new().on("check", Works).on("check", Hangs);
    let probe = async |app: Handle<'_, Retried>| {
        let _ = tokio::time::timeout(Duration::from_millis(100), Handle::health(&app)).await;
    };
    Retried::builder(s, Retry::times(0)).scope(probe).await.unwrap();
    assert_eq!(
        s.timeline(),
        "acquire, check, next, check; 0.1s check cancelled, release, clean up"
    );
}

#[tokio::test(start_paused = true)]
async fn when_switches_a_resource_and_its_own_failure_fails_the_start() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[input]
        flag: &'static str,
        #[resource(acquire = 7, release = s.note(format!("-{n}")), when = flag.parse::<bool>()?)]
        n: Option<u8>,
        #[hook(on_startup = s.note(format!("{n:?}")))]
        user: (),
    }

    for (flag, events) in [("true", "Some(7), -7"), ("false", "None")] {
        let s = Script::new();
        up_and_down(App::builder(s, flag)).await.unwrap();
        assert_eq!(s.events(), events);
    }
    let result = up_and_down(App::builder(Script::new(), "maybe")).await;
    assert_eq!(failures(&result), ["n configure Error"]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_names_the_setting_that_raises_it() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = s.step("a").await?, release = s.step("-a").await?)]
        a: (),
        #[resource(
            acquire = s.step("b").await?,
            release = s.step("-b").await?,
            timeout = "90s",
            release_timeout = secs(2),
        )]
        b: (),
        #[resource(acquire = s.step("c").await?, timeout = none)]
        c: (),
    }

    for (step, line) in [
        (
            "a",
            "a (acquire): did not finish in 7.0s; to allow more, raise `step_timeout` or LIFESPAN_STEP_TIMEOUT",
        ),
        ("b", "b (acquire): did not finish in 90.0s; to allow more, raise its `timeout`"),
        ("-b", "b (release): did not finish in 2.0s; to allow more, raise its `release_timeout`"),
        (
            "-a",
            "a (release): did not finish in 20.0s; to allow more, raise `stop_timeout` or LIFESPAN_STOP_TIMEOUT",
        ),
    ] {
        let builder = App::builder(Script::new().on(step, Hangs)).step_timeout(secs(7));
        let report = report(up_and_down(builder).await);
        assert!(report.ends_with(line), "{report}");
    }
    let slow = Script::new().on("c", Takes(3_600_000));
    up_and_down(App::builder(slow).step_timeout(secs(7))).await.unwrap();
}

#[lifespan]
struct Degrading {
    #[input]
    s: Script,
    #[resource(
        acquire = {
            cx.spawn_once(s.step("helper"));
            s.step("acquire").await?;
            7
        },
        check = s.step("check").await?,
        release = s.step("release").await?,
        on_error = degrade,
    )]
    cache: Option<u8>,
    #[hook(on_startup = s.note(format!("+{cache:?}")), on_shutdown = s.note(format!("-{cache:?}")))]
    user: (),
}

async fn status(app: &Handle<'_, Degrading>) -> (Option<u8>, Status) {
    let health = Handle::health(app).await;
    assert!(health.is_ready());
    (app.cache().copied(), health.status("cache").unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_degraded_resource_recovers_in_the_background_and_is_released_at_its_turn() {
    let s = Script::new().on("acquire", Fails).on("acquire", Panics).on("check", Fails);
    Degrading::builder(s)
        .scope(async |app| {
            assert_eq!(status(&app).await, (None, Status::Degraded));
            sleep(secs(10)).await;
            assert_eq!(status(&app).await, (Some(7), Status::Up));
        })
        .await
        .unwrap();
    assert_eq!(
        s.events().replace("helper, ", ""),
        "acquire, +None, acquire, acquire, check, release, acquire, check, check, -Some(7), release"
    );
}

#[tokio::test(start_paused = true)]
async fn the_stop_cancels_a_recovery_and_releases_nothing_for_it() {
    let s = Script::new().on("acquire", Fails).on("acquire", Hangs);
    up_and_down(Degrading::builder(s)).await.unwrap();
    assert_eq!(s.times("acquire cancelled"), [secs(10)]);
    assert_eq!((s.count("-None"), s.count("release")), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_recovered_value_that_is_still_being_checked_at_the_stop_is_released_unseen() {
    let s = Script::new().on("acquire", Fails).on("check", Hangs);
    up_and_down(Degrading::builder(s)).await.unwrap();
    assert_eq!((s.count("-None"), s.count("release")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn under_degrade_a_failed_check_affects_only_health() {
    let s = Script::new().on("check", Works).on("check", Fails);
    Degrading::builder(s)
        .scope(async |app| {
            assert_eq!(status(&app).await, (Some(7), Status::Degraded));
            sleep(secs(1)).await;
            assert_eq!(status(&app).await, (Some(7), Status::Up));
        })
        .await
        .unwrap();
    assert_eq!(s.count("release"), 1);
}

#[tokio::test(start_paused = true)]
async fn under_degrade_a_failed_release_still_fails_the_run() {
    let s = Script::new().on("release", Fails);
    assert_eq!(failures(&up_and_down(Degrading::builder(s)).await), ["cache release Error"]);
}

#[tokio::test(start_paused = true)]
async fn degrade_begins_only_after_the_retries_and_not_when_switched_off() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[input]
        enabled: bool,
        #[resource(acquire = s.step("try").await?, retry = 2, on_error = degrade, when = enabled)]
        cache: Option<()>,
        #[hook(on_startup = s.note("next"))]
        next: (),
    }

    let s = Script::new().on("try", Fails).on("try", Fails).on("try", Fails);
    up_and_down(App::builder(s, true)).await.unwrap();
    assert_eq!(s.events(), "try, try, try, next, try");

    let s = Script::new();
    up_and_down(App::builder(s, false)).await.unwrap();
    assert_eq!(s.events(), "next");
}

#[lifespan(concurrent)]
struct Taking {
    #[input]
    s: Script,
    #[resource(acquire = s.value("socket"))]
    socket: Value,
    #[resource(acquire = { s.step("look").await?; socket.name })]
    name: &'static str,
    #[resource(acquire = { s.step("take").await?; (socket,) }, take = [socket])]
    server: (Value,),
    #[input]
    inbox: Receiver<u8>,
    #[task(
        run = { stop.await; s.note(format!("{:?}", Vec::from_iter(inbox.try_iter()))) },
        take = [inbox],
    )]
    consumer: Task,
}

fn taking(s: Script) -> TakingBuilder {
    let (sender, inbox) = std::sync::mpsc::channel();
    sender.send(1).unwrap();
    Taking::builder(s, inbox)
}

#[tokio::test(start_paused = true)]
async fn a_field_is_taken_after_those_who_only_look_at_it_and_dropped_once() {
    let s = Script::new().on("look", Takes(1000));
    up_and_down(taking(s)).await.unwrap();
    assert_eq!(s.timeline(), "look; 1s take; 11s [1], drop socket");
}

#[tokio::test(start_paused = true)]
async fn a_field_is_dropped_once_if_its_taker_fails_or_never_starts() {
    for (step, events) in [("take", "look, take, drop socket"), ("look", "look, drop socket")] {
        let s = Script::new().on(step, Fails);
        assert_eq!(failures(&up_and_down(taking(s)).await).len(), 1);
        assert_eq!(s.events(), events);
    }
}
