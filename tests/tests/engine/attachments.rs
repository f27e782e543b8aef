//! `cx.defer`, `cx.spawn` and `cx.stop`.

use std::time::Duration;

use lifespan::{Handle, Stop, lifespan};
use tokio::sync::{mpsc, oneshot};

use crate::script::Act::*;
use crate::script::{Script, failures, up_and_down};

#[lifespan]
struct App {
    #[input]
    s: Script,
    #[resource(acquire = (), release = s.note("release earlier"))]
    earlier: (),
    #[resource(
        acquire = {
            cx.defer(s.step("oldest"));
            cx.spawn(s.work("helper", cx.stop()));
            cx.defer(s.step("newest"));
            s.step("acquire").await?
        },
        release = s.step("release").await?,
    )]
    db: (),
}

const UNWIND: &str = "newest, stop helper, oldest, release earlier";

#[tokio::test(start_paused = true)]
async fn a_helper_runs_at_once_and_attachments_unwind_newest_first_after_the_release() {
    let s = Script::new();
    up_and_down(App::builder(s)).await.unwrap();
    assert_eq!(s.timeline(), format!("acquire, run helper; 10s release, {UNWIND}"));
}

#[tokio::test(start_paused = true)]
async fn attachments_unwind_when_their_own_acquire_fails() {
    for (act, kind) in [(Fails, "Error"), (Panics, "Panic"), (Hangs, "Timeout")] {
        let s = Script::new().on("acquire", act);
        assert_eq!(failures(&up_and_down(App::builder(s)).await), [format!("db acquire {kind}")]);
        let events = s.events().replace("acquire cancelled, ", "");
        assert_eq!(events, format!("acquire, run helper, {UNWIND}"));
    }
}

#[tokio::test(start_paused = true)]
async fn one_failure_in_the_unwind_skips_nothing() {
    let steps = [
        ("release", "release"),
        ("newest", "defer"),
        ("stop helper", "helper"),
        ("oldest", "defer"),
    ];
    for (step, action) in steps {
        for (act, kind) in [(Fails, "Error"), (Panics, "Panic"), (Hangs, "Timeout")] {
            let s = Script::new().on(step, act);
            let result = up_and_down(App::builder(s)).await;
            assert_eq!(failures(&result), [format!("db {action} {kind}")]);

            let expected = format!("acquire, run helper, release, {UNWIND}");
            let cancelled = format!("{step}, {step} cancelled,");
            let expected = match act {
                Hangs => expected.replace(&format!("{step},"), &cancelled),
                _ => expected,
            };
            assert_eq!(s.events(), expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_helper_that_fails_stops_the_service() {
    let s = Script::new().on("run helper", FailsAfter(3000));
    assert_eq!(failures(&up_and_down(App::builder(s)).await), ["db helper Error"]);
    assert_eq!(s.timeline(), "acquire, run helper; 3s release, newest, oldest, release earlier");
}

#[tokio::test(start_paused = true)]
async fn a_helper_that_fails_cancels_the_acquire_that_waits_for_it() {
    let s = Script::new().on("run helper", FailsAfter(3000)).on("acquire", Hangs);
    assert_eq!(failures(&up_and_down(App::builder(s)).await), ["db helper Error"]);
    assert_eq!(
        s.timeline(),
        "acquire, run helper; 3s acquire cancelled, newest, oldest, release earlier"
    );
}

#[tokio::test(start_paused = true)]
async fn a_helper_that_fails_cancels_the_check_that_waits_for_it() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = cx.spawn(s.step("driver")), check = s.step("ping").await?)]
        db: (),
    }

    let s = Script::new().on("driver", FailsAfter(3000)).on("ping", Hangs);
    assert_eq!(failures(&up_and_down(App::builder(s)).await), ["db helper Error"]);
    assert_eq!(s.timeline(), "driver, ping; 3s ping cancelled");
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_drop_of_a_cancelled_attachment_skips_no_other() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = {
            cx.defer(s.step("oldest"));
            cx.spawn(async { let _local = s.value("helper"); std::future::pending::<()>().await });
            cx.defer(async { let _local = s.value("newest"); std::future::pending::<()>().await });
        })]
        db: (),
    }

    let s = Script::new().on("drop helper", Panics).on("drop newest", Panics);
    let result = up_and_down(App::builder(s)).await;
    assert_eq!(s.events(), "drop newest, drop helper, oldest");
    assert_eq!(
        failures(&result),
        ["db defer Timeout", "db defer Panic", "db helper Timeout", "db helper Panic"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_consumer_drains_its_channel_while_what_it_borrows_is_still_up() {
    async fn consume(s: &Script, prefix: &str, mut items: mpsc::Receiver<u8>) {
        while let Some(item) = items.recv().await {
            tokio::time::sleep(crate::script::secs(1)).await;
            s.note(format!("{prefix}{item}"));
        }
    }

    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = "#".to_owned(), release = s.note("release prefix"))]
        prefix: String,
        #[resource(acquire = {
            let (sender, receiver) = mpsc::channel(8);
            cx.spawn(consume(s, prefix, receiver));
            sender
        })]
        queue: mpsc::Sender<u8>,
    }

    let s = Script::new();
    let send = async |app: Handle<'_, App>| (1..=3).for_each(|n| app.queue().try_send(n).unwrap());
    App::builder(s).scope(send).await.unwrap();
    assert_eq!(s.timeline(), "1s #1; 2s #2; 3s #3, release prefix");
}

#[tokio::test(start_paused = true)]
async fn the_stop_fires_for_a_clean_up_that_joins_a_task_of_its_own() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(
            acquire = {
                let task = tokio::spawn(s.work("own", cx.stop()));
                cx.defer(async { task.await? });
            },
            release = s.note("release"),
        )]
        db: (),
    }

    let s = Script::new();
    up_and_down(App::builder(s)).await.unwrap();
    assert_eq!(s.timeline(), "run own; 10s release, stop own");
}

#[tokio::test(start_paused = true)]
async fn the_stop_fires_even_if_nothing_is_attached() {
    #[lifespan]
    struct App {
        #[input]
        out: oneshot::Sender<Stop>,
        #[resource(acquire = drop(out.send(cx.stop())), take = [out])]
        db: (),
    }

    let (out, stop) = oneshot::channel();
    let running = App::builder(out).start().await.unwrap();
    let stop = stop.await.unwrap();
    assert!(!stop.is_requested());
    running.shutdown().await.unwrap();
    assert!(stop.is_requested());
}

#[tokio::test(start_paused = true)]
async fn a_clean_ups_overtime_shrinks_with_its_limit() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[input]
        limit: Duration,
        #[resource(acquire = cx.defer(s.step("clean up")), release_timeout = *limit)]
        db: (),
    }

    for (limit, cancelled) in [(1, "0.01s"), (100, "0.15s"), (2000, "2.2s")] {
        let s = Script::new().on("clean up", Hangs);
        let result = App::builder(s, Duration::from_millis(limit)).scope(async |_| ()).await;
        assert_eq!(failures(&result), ["db defer Timeout"]);
        assert_eq!(s.timeline(), format!("clean up; {cancelled} clean up cancelled"));
    }
}
