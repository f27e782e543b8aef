//! Code that holds a thread, which the engine can leave behind but not cancel.

use std::thread;
use std::time::Duration;

use lifespan::{Handle, Status, Task, lifespan};
use tokio::time::sleep;

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, Value, failures, secs, up_and_down};

#[lifespan]
struct App {
    #[input]
    s: Script,
    #[input]
    retries: u32,
    #[resource(acquire = (), release = s.note("release base"))]
    base: (),
    #[resource(acquire = (), release = s.note("release other"))]
    other: (),
    #[resource(
        acquire = s.step_on_thread("acquire")?,
        check = s.step_on_thread("check")?,
        release = s.step_on_thread("release")?,
        after = [base],
        timeout = "5s",
        retry = retries,
        blocking,
    )]
    disk: (),
}

#[tokio::test(start_paused = true)]
async fn an_error_or_a_panic_on_a_thread_is_reported_like_any_other() {
    for step in ["acquire", "check", "release"] {
        for (act, kind) in [(Fails, "Error"), (Panics, "Panic")] {
            let s = Script::new().on(step, act);
            let result = up_and_down(App::builder(s, 0)).await;
            assert_eq!(failures(&result), [format!("disk {step} {kind}")]);
            assert_eq!(s.count("release"), usize::from(step != "acquire"));
            assert!(s.events().ends_with("release other, release base"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_drop_does_not_hide_the_failure_of_the_blocking_release_before_it() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = s.value("file"), release = s.step_on_thread("release")?, blocking)]
        file: Value,
    }

    for (release, first) in [(Fails, "Error"), (Panics, "Panic")] {
        for (drop, second) in [(Panics, "Panic"), (Blocks, "Timeout")] {
            let s = Script::new().on("release", release).on("drop file", drop);
            let result = s.despite_blocking(up_and_down(App::builder(s))).await;
            s.unblock();
            let expected = [first, second].map(|kind| format!("file release {kind}"));
            assert_eq!(failures(&result), expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_drop_of_the_struct_itself_that_blocks_keeps_only_what_it_can_reach() {
    #[lifespan]
    struct App<T> {
        #[input]
        s: Script,
        #[resource(acquire = (), release = s.note("release guard"))]
        _guard: (),
        #[resource(acquire = (), release = s.note("release base"))]
        base: (),
        #[input]
        any: T,
    }

    impl<T> Drop for App<T> {
        fn drop(&mut self) {
            let _ = self.s.step_on_thread("drop");
        }
    }

    let s = Script::new();
    up_and_down(App::builder(s, 0)).await.unwrap();
    assert_eq!(s.events(), "drop, release base, release guard");

    let s = Script::new().on("drop", Blocks);
    let result = s.despite_blocking(up_and_down(App::builder(s, 0))).await;
    assert_eq!(failures(&result), ["App release Timeout", "base release Kept"]);
    s.unblock();
    s.until_seen("release base").await;
    assert_eq!(s.events(), "drop, release guard, release base");
}

#[tokio::test(start_paused = true)]
async fn blocking_code_can_wait_for_a_one_thread_runtime() {
    fn flush() {
        let (done, flushed) = std::sync::mpsc::channel();
        tokio::spawn(async move { done.send(()) });
        flushed.recv_timeout(secs(60)).expect("the runtime is free to run the exporter");
    }

    struct FlushOnDrop;
    impl Drop for FlushOnDrop {
        fn drop(&mut self) {
            flush();
        }
    }

    #[lifespan]
    struct App {
        #[resource(acquire = FlushOnDrop)]
        _guard: FlushOnDrop,
        #[hook(on_startup = flush(), on_shutdown = flush(), blocking)]
        telemetry: (),
        #[task(run = flush(), every = "1h", blocking)]
        exporter: Task,
    }

    up_and_down(App::builder()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_value_that_arrives_after_its_timeout_is_released_at_its_turn() {
    let s = Script::new().on("acquire", Blocks);
    let late = async {
        sleep(secs(7)).await;
        s.unblock();
    };
    let run = s.despite_blocking(up_and_down(App::builder(s, 0)));
    assert_eq!(failures(&tokio::join!(run, late).0), ["disk acquire Timeout"]);
    assert_eq!(s.events(), "acquire, release, release other, release base");
}

#[tokio::test(start_paused = true)]
async fn a_thread_that_outlasts_the_stop_keeps_only_what_its_field_depends_on() {
    for (step, overstay) in [("acquire", true), ("check", true), ("release", false)] {
        let s = Script::new().on(step, Blocks);
        let result = s.despite_blocking(up_and_down(App::builder(s, 0))).await;
        let mut expected = vec![format!("disk {step} Timeout")];
        expected.extend(overstay.then(|| format!("disk {step} Overstayed")));
        expected.push("base release Kept".to_owned());
        assert_eq!(failures(&result), expected);
        assert!(s.events().ends_with(&format!("{step}, release other")), "{}", s.events());

        s.unblock();
        s.until_seen("release base").await;
        assert_eq!(s.count("release"), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_goes_on_beside_a_stuck_attempt_and_both_values_are_released() {
    let s = Script::new().on("acquire", Blocks);
    let start = tokio::spawn(App::builder(s, 1).start());
    s.despite_blocking(sleep(secs(7))).await;
    let running = start.await.unwrap().unwrap();
    assert_eq!(s.events(), "acquire, acquire, check");

    s.unblock();
    s.until_seen("release").await;
    running.shutdown().await.unwrap();
    assert_eq!(s.count("release"), 2);
    assert!(s.events().ends_with("release, release other, release base"));
}

#[tokio::test(start_paused = true)]
async fn probes_do_not_pile_threads_on_a_stuck_check() {
    let s = Script::new().on("check", Works).on("check", Blocks);
    let probes = App::builder(s, 0).scope(async |app| {
        for _ in 0..3 {
            Handle::health(&app).await;
            sleep(secs(5)).await;
            assert_eq!(Handle::health(&app).await.status("disk"), Some(Status::Failing));
        }
        s.unblock();
    });
    s.despite_blocking(probes).await.unwrap();
    assert_eq!(s.count("check"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_drop_that_blocks_wedges_nothing_and_keeps_nothing() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[input]
        failing: bool,
        #[resource(acquire = (), release = s.note("release base"))]
        base: (),
        #[resource(acquire = s.value("plain"), after = [base], when = !failing)]
        plain: Option<Value>,
        #[resource(
            acquire = s.value("closed"),
            release = { let _ = base; Err("it broke")? },
            when = failing,
        )]
        closed: Option<Value>,
    }

    let s = Script::new().on("drop plain", Blocks);
    let result = s.despite_blocking(up_and_down(App::builder(s, false))).await;
    assert_eq!(failures(&result), ["plain release Timeout"]);
    assert_eq!(s.events(), "drop plain, release base");
    s.unblock();

    let s = Script::new().on("drop closed", Blocks);
    let result = s.despite_blocking(up_and_down(App::builder(s, true))).await;
    assert_eq!(failures(&result), ["closed release Error", "closed release Timeout"]);
    assert_eq!(s.events(), "drop closed, release base");
    s.unblock();
}

#[lifespan]
struct Worker {
    #[input]
    s: Script,
    #[resource(acquire = (), release = s.note("release base"))]
    base: (),
    #[resource(acquire = (), release = s.note("release other"))]
    other: (),
    #[resource(acquire = *base)]
    derived: (),
    #[task(
        run = {
            s.step_on_thread("run")?;
            while !stop.is_requested() {
                thread::sleep(Duration::from_millis(1));
            }
            s.note("stop")
        },
        take = [derived],
        blocking,
    )]
    worker: Task,
}

#[tokio::test(start_paused = true)]
async fn a_blocking_task_is_told_and_awaited() {
    let s = Script::new();
    Worker::builder(s).scope(async |_| s.until_seen("run").await).await.unwrap();
    assert_eq!(s.events(), "run, stop, release other, release base");
}

#[tokio::test(start_paused = true)]
async fn a_stuck_task_keeps_what_the_field_that_it_took_depends_on() {
    let s = Script::new().on("run", Blocks);
    let result = s.despite_blocking(up_and_down(Worker::builder(s))).await;
    assert_eq!(failures(&result), ["worker run Cancelled", "base release Kept"]);
    s.unblock();
    s.until_seen("release base").await;
    assert_eq!(s.events(), "run, release other, stop, release base");
}

#[tokio::test(start_paused = true)]
async fn stuck_spawn_blocking_is_named_with_its_call_site() {
    let s = Script::new().on("work", Blocks);
    let builder = Worker::builder(s).without_tasks().stop_timeout(STOP_TIMEOUT);
    let run = builder.scope(async |app| {
        let link = Handle::link(&app);
        let other = link.field::<worker::Other>().unwrap();
        Handle::spawn_blocking(&other, move |_| s.step_on_thread("work"));
    });
    let result = s.despite_blocking(run).await;
    assert_eq!(failures(&result), ["other spawn Overstayed", "other release Kept"]);
    let overstay = result.unwrap_err().failures()[0].to_string();
    assert!(overstay.contains(file!()) && overstay.ends_with("is blocking its thread"));
    s.unblock();
    s.until_seen("release other").await;
    assert_eq!(s.events(), "work, release base, release other");
}

#[tokio::test(start_paused = true)]
async fn a_stuck_attempt_is_not_forgotten_when_the_next_one_fails_too() {
    let s = Script::new().on("acquire", Blocks).on("acquire", Fails);
    let result = s.despite_blocking(up_and_down(App::builder(s, 2))).await;
    // The clock does not wait for the later attempts' threads, so those may time out as well.
    let failures = failures(&result).join(", ");
    assert!(failures.ends_with("disk acquire Overstayed, base release Kept"), "{failures}");

    s.unblock();
    s.until_seen("release base").await;
}

#[tokio::test(start_paused = true)]
async fn the_time_for_a_stuck_attempts_clean_up_begins_when_it_returns() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(
            acquire = {
                let s = *s;
                cx.defer(async move { s.step("clean up").await.map(|()| s.note("clean")) });
                s.step_on_thread("acquire")?
            },
            timeout = "5s",
            release_timeout = "2s",
            retry = 1,
            blocking,
        )]
        disk: (),
    }

    let s = Script::new().on("acquire", Blocks).on("clean up", Takes(1500));
    let start = tokio::spawn(App::builder(s).start());
    s.despite_blocking(sleep(secs(7))).await;
    let running = start.await.unwrap().unwrap();
    s.unblock();
    s.until_seen("clean up").await;
    sleep(secs(2)).await;
    assert_eq!(s.events(), "acquire, acquire, clean up, clean");
    running.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_check_that_fails_during_the_stop_counts_only_if_it_is_the_first() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(
            acquire = (),
            check = { s.step_on_thread("check")?; s.step_on_thread("verdict")? },
            blocking,
        )]
        disk: (),
    }

    async fn stop_while_checking(s: Script) -> Vec<String> {
        let s = s.on("check", Blocks).on("verdict", Fails);
        let stop = async move { s.until_blocked().await };
        let run = App::builder(s).stop_on(stop).scope(async |app| drop(Handle::health(&app).await));
        let late = async {
            s.until_blocked().await;
            sleep(secs(2)).await;
            s.unblock();
        };
        let (result, ()) = s.despite_blocking(async { tokio::join!(run, late) }).await;
        failures(&result)
    }

    assert!(stop_while_checking(Script::new()).await.contains(&"disk check Error".to_owned()));
    let started = Script::new().on("check", Works).on("verdict", Works);
    assert!(!stop_while_checking(started).await.contains(&"disk check Error".to_owned()));
}

#[tokio::test(start_paused = true)]
async fn work_that_cannot_be_dropped_leaves_the_tasks_most_of_their_time() {
    #[lifespan]
    struct App {
        #[task(run = { stop.await; sleep(Duration::from_millis(500)).await })]
        flush: Task,
    }

    // The tasks' time is from 3 s to 4 s.
    let s = Script::new().on("work", Blocks);
    let run = App::builder().stop_timeout(secs(5)).scope(async |app| {
        Handle::spawn_blocking(&app, move |_| s.step_on_thread("work"));
    });
    let result = s.despite_blocking(run).await;
    s.unblock();
    assert_eq!(failures(&result), ["App spawn Overstayed"]);
}
