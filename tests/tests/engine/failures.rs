//! An error, a panic and a hang at every position, alone and in pairs.

use lifespan::{Task, lifespan};

use crate::script::Act::{self, *};
use crate::script::{Script, Value, failures, secs, up_and_down};

const RESOURCES: [&str; 3] = ["a", "b", "c"];
const TASKS: [&str; 3] = ["x", "y", "z"];
const FAULTS: [(Act, &str); 3] = [(Fails, "Error"), (Panics, "Panic"), (Hangs, "Timeout")];

#[lifespan]
struct App {
    #[input]
    s: Script,
    #[resource(acquire = s.step("acquire a").await?, release = s.step("release a").await?)]
    a: (),
    #[task(run = s.work("x", stop).await?)]
    x: Task,
    #[resource(acquire = s.step("acquire b").await?, release = s.step("release b").await?)]
    b: (),
    #[task(run = s.work("y", stop).await?)]
    y: Task,
    #[resource(acquire = s.step("acquire c").await?, release = s.step("release c").await?)]
    c: (),
    #[task(run = s.work("z", stop).await?)]
    z: Task,
}

const UP: &str = "acquire a, acquire b, acquire c, run x, run y, run z";
const RELEASES: &str = "release c, release b, release a";

#[tokio::test(start_paused = true)]
async fn without_a_fault_tasks_run_between_the_last_acquire_and_the_first_release() {
    let s = Script::new();
    up_and_down(App::builder(s)).await.unwrap();
    assert_eq!(s.timeline(), format!("{UP}; 10s stop z, stop y, stop x, {RELEASES}"));
}

#[tokio::test(start_paused = true)]
async fn a_failed_acquire_releases_exactly_what_is_above_it() {
    for (position, name) in RESOURCES.into_iter().enumerate() {
        for (act, kind) in FAULTS {
            let s = Script::new().on(&format!("acquire {name}"), act);
            let result = up_and_down(App::builder(s)).await;

            let acquires = RESOURCES[..=position].iter().map(|name| format!("acquire {name}"));
            let cancel = matches!(act, Hangs).then(|| format!("acquire {name} cancelled"));
            let releases = RESOURCES[..position].iter().rev().map(|name| format!("release {name}"));
            let expected: Vec<_> = acquires.chain(cancel).chain(releases).collect();
            assert_eq!(s.events(), expected.join(", "));
            assert_eq!(failures(&result), [format!("{name} acquire {kind}")]);
            assert_eq!(result.unwrap_err().exit_code(), 3);
            assert_eq!(s.elapsed(), secs(if matches!(act, Hangs) { 60 } else { 0 }));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_release_skips_no_other() {
    for name in RESOURCES {
        for (act, kind) in FAULTS {
            let step = format!("release {name}");
            let s = Script::new().on(&step, act);
            let result = up_and_down(App::builder(s)).await;

            let releases = match act {
                Hangs => RELEASES.replace(&step, &format!("{step}, {step} cancelled")),
                _ => RELEASES.to_owned(),
            };
            assert_eq!(s.events(), format!("{UP}, stop z, stop y, stop x, {releases}"));
            assert_eq!(failures(&result), [format!("{name} release {kind}")]);
            assert_eq!(result.unwrap_err().exit_code(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_dies_stops_the_service_in_order() {
    for name in TASKS {
        for (act, kind) in &FAULTS[..2] {
            let s = Script::new().on(&format!("run {name}"), *act);
            let result = up_and_down(App::builder(s)).await;

            let stops = "stop z, stop y, stop x, ".replace(&format!("stop {name}, "), "");
            assert_eq!(s.timeline(), format!("{UP}, {stops}{RELEASES}"));
            assert_eq!(failures(&result), [format!("{name} run {kind}")]);
            assert_eq!(result.unwrap_err().exit_code(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_dies_during_the_stop_fails_the_run_and_changes_nothing_else() {
    for name in TASKS {
        for (act, kind) in &FAULTS[..2] {
            let s = Script::new().on(&format!("stop {name}"), *act);
            let result = up_and_down(App::builder(s)).await;
            assert_eq!(s.timeline(), format!("{UP}; 10s stop z, stop y, stop x, {RELEASES}"));
            assert_eq!(failures(&result), [format!("{name} run {kind}")]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_hangs_is_cancelled_and_gone_before_any_release() {
    for (name, stops) in [
        ("z", "10s stop z; 18s stop y, stop x"),
        ("y", "10s stop z, stop y; 18s stop x"),
        ("x", "10s stop z, stop y, stop x"),
    ] {
        let s = Script::new().on(&format!("stop {name}"), Hangs);
        let result = up_and_down(App::builder(s)).await;
        assert_eq!(s.timeline(), format!("{UP}; {stops}; 26s stop {name} cancelled, {RELEASES}"));
        assert_eq!(failures(&result), [format!("{name} run Cancelled")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_during_the_unwind_of_another_is_reported_after_it() {
    for (first, first_kind) in FAULTS {
        for (second, second_kind) in FAULTS {
            let s = Script::new().on("acquire c", first).on("release b", second);
            let result = up_and_down(App::builder(s)).await;
            assert_eq!(
                failures(&result),
                [format!("c acquire {first_kind}"), format!("b release {second_kind}")]
            );
            assert!(s.events().ends_with("release a"), "{}", s.events());
            assert_eq!(result.unwrap_err().exit_code(), 3);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn when_everything_fails_everything_is_reported_in_order() {
    let s = Script::new().on("run y", FailsAfter(1000)).on("stop z", Panics).on("stop x", Hangs);
    let s = s.on("release c", Hangs).on("release b", Panics).on("release a", Fails);
    let result = up_and_down(App::builder(s)).await;
    assert_eq!(
        failures(&result),
        [
            "y run Error",
            "z run Panic",
            "x run Cancelled",
            "c release Timeout",
            "b release Panic",
            "a release Error"
        ]
    );
}

#[lifespan]
struct Drops {
    #[input]
    s: Script,
    #[input]
    given: Value,
    #[resource(acquire = s.value("plain"))]
    plain: Value,
    #[resource(acquire = s.value("closed"), release = s.step("release closed").await?)]
    closed: Value,
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_drop_is_reported_and_skips_nothing() {
    for name in ["given", "plain", "closed"] {
        let s = Script::new().on(&format!("drop {name}"), Panics);
        let result = up_and_down(Drops::builder(s, s.value("given"))).await;
        assert_eq!(s.events(), "release closed, drop closed, drop plain, drop given");
        assert_eq!(failures(&result), [format!("{name} release Panic")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_drop_does_not_hide_the_failure_of_the_release_before_it() {
    for (act, kind) in FAULTS {
        let s = Script::new().on("release closed", act).on("drop closed", Panics);
        let result = up_and_down(Drops::builder(s, s.value("given"))).await;
        assert_eq!(failures(&result), [&format!("closed release {kind}"), "closed release Panic"]);
        assert!(s.events().ends_with("drop closed, drop plain, drop given"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_drop_of_cancelled_work_is_reported() {
    #[lifespan]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = (), release = s.note("release a"))]
        a: (),
        #[resource(acquire = { let _half = s.value("half"); s.step("acquire b").await? })]
        b: (),
        #[task(run = { let _local = s.value("local"); std::future::pending::<()>().await })]
        x: Task,
    }

    let s = Script::new().on("acquire b", Hangs).on("drop half", Panics);
    let result = up_and_down(App::builder(s)).await;
    assert_eq!(failures(&result), ["b acquire Timeout", "b acquire Panic"]);
    assert_eq!(s.events(), "acquire b, acquire b cancelled, drop half, release a");

    let s = Script::new().on("drop local", Panics);
    assert_eq!(failures(&up_and_down(App::builder(s)).await), ["x run Panic"]);
    assert_eq!(s.events(), "acquire b, drop half, drop local, release a");
}
