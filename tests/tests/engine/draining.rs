//! What happens before the requests have ended: a hook's `on_drain`, and a task's `stop_early`.

use lifespan::{Action, Handle, Task, lifespan, testing};

use crate::script::Act::*;
use crate::script::{STOP_TIMEOUT, Script, failures, secs, up_and_down};

#[lifespan]
struct Registered {
    #[input]
    s: Script,
    #[hook(
        on_startup = s.step("join").await?,
        on_drain = s.step("leave").await?,
        on_shutdown = s.step("close").await?,
    )]
    registry: (),
    #[resource(acquire = s.step("open").await?)]
    db: (),
    #[hook(on_drain = s.step("announce").await?)]
    announcement: (),
    #[hook(on_drain = s.step("never").await?, when = false)]
    switched_off: (),
    #[task(run = s.work("consumer", stop).await?, stop_early)]
    consumer: Task,
    #[task(run = s.work("writer", stop).await?)]
    writer: Task,
}

/// Starts, and stops at once with a request that takes until 8 s.
async fn stop_with_a_request(s: Script, drain_delay: u64) -> Result<(), lifespan::Error> {
    let builder = Registered::builder(s).stop_timeout(STOP_TIMEOUT).drain_delay(secs(drain_delay));
    let running = builder.start().await?;
    s.until_seen("run writer").await;
    s.forget();
    Handle::spawn(&running.handle(), async move |_| {
        tokio::time::sleep(secs(8)).await;
        s.note("answered");
    });
    running.shutdown().await
}

#[tokio::test(start_paused = true)]
async fn hooks_drain_in_reverse_during_the_delay_and_a_consumer_stops_after_it() {
    let s = Script::new().on("announce", Takes(1000));
    stop_with_a_request(s, 5).await.unwrap();
    assert_eq!(
        s.timeline(),
        "announce; 1s leave; 5s stop consumer; 8s answered, stop writer, close"
    );
}

#[tokio::test(start_paused = true)]
async fn without_a_delay_the_listeners_wait_for_the_hooks() {
    let s = Script::new().on("leave", Takes(3000));
    stop_with_a_request(s, 0).await.unwrap();
    assert_eq!(s.timeline(), "announce, leave; 3s stop consumer; 8s answered, stop writer, close");
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_hangs_or_fails_costs_neither_the_others_nor_a_request() {
    let s = Script::new().on("announce", Hangs).on("leave", Panics);
    let result = stop_with_a_request(s, 0).await;
    let expected =
        "announce; 2s announce cancelled, leave, stop consumer; 8s answered, stop writer, close";
    assert_eq!(s.timeline(), expected);
    assert_eq!(failures(&result), ["announcement drain Timeout", "registry drain Panic"]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_undoes_only_what_on_startup_did() {
    for (fails, expected) in [("open", "join, open, leave, close"), ("join", "join")] {
        let s = Script::new().on(fails, Fails);
        assert_eq!(failures(&up_and_down(Registered::builder(s)).await).len(), 1);
        assert_eq!(s.events(), expected);
    }
}

#[lifespan]
struct Twice {
    #[input]
    s: Script,
    #[hook(on_startup = s.step("join one").await?, on_drain = s.step("leave one").await?)]
    one: (),
    #[hook(on_startup = s.step("join two").await?, on_drain = s.step("leave two").await?)]
    two: (),
}

#[tokio::test(start_paused = true)]
async fn an_on_startup_that_succeeds_while_other_hooks_drain_is_undone_too() {
    let s = Script::new().on("join two", Takes(2500)).on("leave one", Takes(1000));
    let builder = Twice::builder(s).stop_timeout(STOP_TIMEOUT);
    builder.stop_on(tokio::time::sleep(secs(1))).serve(()).await.unwrap();
    assert_eq!(s.timeline(), "join one, join two; 2s leave one; 3s leave two");
}

#[lifespan]
struct Unregistered {
    #[input]
    s: Script,
    #[hook(on_drain = s.step_on_thread("leave")?, blocking)]
    registry: (),
    #[resource(acquire = s.step("open").await?)]
    db: (),
}

#[tokio::test(start_paused = true)]
async fn a_hook_with_only_on_drain_runs_only_after_a_whole_start() {
    for (open, expected) in [(Works, "open, leave"), (Fails, "open")] {
        let s = Script::new().on("open", open);
        let _ = up_and_down(Unregistered::builder(s)).await;
        assert_eq!(s.events(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_test_kit_injects_faults_into_on_drain() {
    use testing::{Fault, Inject};

    let builder =
        Registered::builder(Script::new()).inject("registry", Action::Drain, Fault::Error);
    assert_eq!(failures(&up_and_down(builder).await), ["registry drain Error"]);
    testing::assert_unwinds(|| Registered::builder(Script::new())).await;
}
