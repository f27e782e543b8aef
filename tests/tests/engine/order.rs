//! What comes before what: declaration order, `concurrent`, hooks, `_` fields and overrides.

use std::fmt::Display;

use lifespan::{Task, lifespan};

use crate::script::Act::*;
use crate::script::{Script, Value, failures, up_and_down};

#[lifespan(concurrent)]
struct Diamond {
    #[input]
    s: Script,
    #[resource(acquire = s.step("acquire db").await?, release = s.step("release db").await?)]
    db: (),
    #[resource(acquire = s.step("acquire bus").await?, release = s.step("release bus").await?)]
    bus: (),
    #[resource(
        acquire = { let _ = db; s.step("acquire repo").await? },
        release = s.step("release repo").await?,
    )]
    repo: (),
    #[resource(
        acquire = s.step("acquire api").await?,
        release = s.step("release api").await?,
        after = [repo, bus],
    )]
    api: (),
}

#[tokio::test(start_paused = true)]
async fn concurrent_steps_wait_only_for_their_dependencies_in_both_directions() {
    let s = Script::new().on("acquire db", Takes(1000)).on("acquire bus", Takes(5000));
    let s = s.on("acquire repo", Takes(2000)).on("release api", Takes(1000));
    let s = s.on("release repo", Takes(1000)).on("release bus", Takes(3000));
    up_and_down(Diamond::builder(s)).await.unwrap();

    let at = |event| s.times(event)[0].as_secs();
    assert_eq!(["acquire db", "acquire bus", "acquire repo", "acquire api"].map(at), [0, 0, 1, 5]);
    assert_eq!(
        ["release api", "release repo", "release bus", "release db"].map(at),
        [15, 16, 16, 17]
    );
    assert_eq!(s.elapsed().as_secs(), 19);
}

#[tokio::test(start_paused = true)]
async fn a_step_that_settles_within_a_second_of_a_failure_is_released() {
    let s = Script::new().on("acquire bus", FailsAfter(100)).on("acquire db", Takes(1000));
    let result = up_and_down(Diamond::builder(s)).await;
    assert_eq!(s.timeline(), "acquire db, acquire bus; 1s release db");
    assert_eq!(failures(&result), ["bus acquire Error"]);
}

#[tokio::test(start_paused = true)]
async fn a_step_that_takes_longer_is_cancelled() {
    let s = Script::new().on("acquire bus", FailsAfter(100)).on("acquire repo", Hangs);
    let result = up_and_down(Diamond::builder(s)).await;
    assert_eq!(
        s.timeline(),
        "acquire db, acquire bus, acquire repo; 1.1s acquire repo cancelled, release db"
    );
    assert_eq!(failures(&result), ["bus acquire Error"]);
}

#[tokio::test(start_paused = true)]
async fn two_steps_that_fail_side_by_side_are_both_reported_the_earlier_first() {
    let s = Script::new().on("acquire db", FailsAfter(500)).on("acquire bus", FailsAfter(100));
    let result = up_and_down(Diamond::builder(s)).await;
    assert_eq!(failures(&result), ["bus acquire Error", "db acquire Error"]);
}

#[test]
fn the_plan_shows_dependencies_without_starting_anything() {
    let plan = Diamond::plan().to_string();
    let lines: Vec<_> =
        plan.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).collect();
    assert_eq!(lines[0], ["Diamond", "(concurrent)"]);
    assert_eq!(lines[4][..5], ["repo", "resource", "needs", "s,", "db"]);
    assert_eq!(Diamond::plan().mermaid().matches("-->").count(), 7);
}

#[tokio::test(start_paused = true)]
async fn hooks_and_underscored_fields_stay_in_line_under_concurrent() {
    #[lifespan(concurrent)]
    struct App {
        #[input]
        s: Script,
        #[resource(acquire = s.step("+a").await?, release = s.step("-a").await?)]
        a: (),
        #[resource(acquire = s.step("+guard").await?, release = s.step("-guard").await?)]
        _guard: (),
        #[resource(acquire = s.step("+b").await?, release = s.step("-b").await?)]
        b: (),
        #[hook(on_startup = s.step("+hook").await?, on_shutdown = s.step("-hook").await?)]
        hook: (),
        #[resource(acquire = s.step("+c").await?, release = s.step("-c").await?)]
        c: (),
    }

    let steps = ["+a", "+guard", "+b", "+hook", "-c", "-hook", "-b", "-guard"];
    let s = steps.into_iter().fold(Script::new(), |s, step| s.on(step, Takes(1000)));
    up_and_down(App::builder(s)).await.unwrap();
    assert_eq!(
        s.timeline(),
        "+a; 1s +guard; 2s +b; 3s +hook; 4s +c; 14s -c; 15s -hook; 16s -b; 17s -guard; 18s -a"
    );
}

#[lifespan]
struct Hooks {
    #[input]
    s: Script,
    #[input]
    enabled: bool,
    #[hook(on_shutdown = s.step("lone").await?)]
    lone: (),
    #[hook(before_serving = s.step("open").await?, after_serving = s.step("close").await?)]
    pair: (),
    #[hook(on_shutdown = s.step("optional").await?, when = enabled, release_timeout = "1s")]
    optional: (),
    #[hook(on_startup = s.step("last").await?, timeout = "2s")]
    last: (),
}

#[tokio::test(start_paused = true)]
async fn shutdown_hooks_run_in_reverse_and_all_their_failures_are_reported() {
    let s = Script::new().on("optional", Hangs).on("close", Panics).on("lone", Fails);
    let result = up_and_down(Hooks::builder(s, true)).await;
    assert_eq!(s.timeline(), "open, last; 10s optional; 11s optional cancelled, close, lone");
    assert_eq!(
        failures(&result),
        ["optional release Timeout", "pair release Panic", "lone release Error"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_is_switched_off_does_not_run() {
    let s = Script::new();
    up_and_down(Hooks::builder(s, false)).await.unwrap();
    assert_eq!(s.events(), "open, last, close, lone");
}

#[tokio::test(start_paused = true)]
async fn after_a_failed_start_only_a_hook_whose_own_start_completed_shuts_down() {
    let s = Script::new().on("last", Hangs);
    assert_eq!(failures(&up_and_down(Hooks::builder(s, true)).await), ["last acquire Timeout"]);
    assert_eq!(s.timeline(), "open, last; 2s last cancelled, close");

    let s = Script::new().on("open", Fails);
    assert_eq!(failures(&up_and_down(Hooks::builder(s, true)).await), ["pair acquire Error"]);
    assert_eq!(s.events(), "open");
}

#[lifespan]
struct Replaced {
    #[input]
    s: Script,
    #[resource(acquire = { s.step("acquire a").await?; s.value("a") })]
    a: Value,
    #[resource(
        acquire = { s.note("acquire b"); s.value("b") },
        check = s.note("check b"),
        release = s.note("release b"),
    )]
    b: Value,
    #[resource(acquire = { s.note(format!("c sees {}", b.name)); s.value("c") })]
    c: Value,
}

#[tokio::test(start_paused = true)]
async fn a_replaced_resource_runs_none_of_its_code_and_is_dropped_at_its_turn() {
    let s = Script::new();
    up_and_down(Replaced::builder(s).with_b(s.value("fake"))).await.unwrap();
    assert_eq!(s.events(), "acquire a, c sees fake, drop c, drop fake, drop a");
}

#[tokio::test(start_paused = true)]
async fn replacements_are_dropped_in_reverse_even_if_the_start_never_reaches_them() {
    let s = Script::new().on("acquire a", Fails);
    let builder = Replaced::builder(s).with_b(s.value("b")).with_c(s.value("c"));
    assert_eq!(failures(&up_and_down(builder).await), ["a acquire Error"]);
    assert_eq!(s.events(), "acquire a, drop c, drop b");
}

#[tokio::test(start_paused = true)]
async fn the_last_replacement_counts() {
    let s = Script::new();
    up_and_down(Replaced::builder(s).with_b(s.value("old")).with_b(s.value("new"))).await.unwrap();
    assert_eq!(s.events(), "drop old, acquire a, c sees new, drop c, drop new, drop a");
}

#[tokio::test(start_paused = true)]
async fn a_generic_struct_runs_for_each_of_its_types() {
    #[lifespan]
    struct App<T: Display + Clone + Send + Sync> {
        #[input]
        s: Script,
        #[input]
        seed: T,
        #[resource(acquire = vec![seed.clone(); 2], release = s.note(format!("-{}", pair[1])))]
        pair: Vec<T>,
        #[task(run = s.note(format!("+{}", app.pair()[0])), once)]
        reader: Task,
    }

    let s = Script::new();
    up_and_down(App::builder(s, 7)).await.unwrap();
    up_and_down(App::builder(s, "seven")).await.unwrap();
    assert_eq!(s.events(), "+7, -7, +seven, -seven");
}
