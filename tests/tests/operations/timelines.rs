//! Timelines, on a paused clock unless they need a socket.

use std::sync::mpsc;

use axum::Router;
use lifespan::axum::Server;
use lifespan::{Builder, Error, Handle, Lifespan, Retry, Task, Timeline, lifespan};

use crate::{fail, ms, work};

/// The timelines of the start and of the stop of whatever `run` does with the builder.
pub async fn timelines_of<A: Lifespan>(
    builder: impl Into<Builder<A>>,
    run: impl AsyncFnOnce(Builder<A>) -> Result<(), Error>,
) -> [Timeline; 2] {
    let (sender, timelines) = mpsc::channel();
    let _ = run(builder.into().on_timeline(move |timeline| sender.send(timeline).unwrap())).await;
    timelines.try_iter().collect::<Vec<_>>().try_into().unwrap()
}

async fn timelines<A: Lifespan>(builder: impl Into<Builder<A>>) -> [Timeline; 2] {
    timelines_of(builder, async |builder| builder.scope(async |_| work(1).await).await).await
}

#[track_caller]
fn assert_drawn(timeline: &Timeline, expected: &[&str]) {
    assert_eq!(timeline.to_string(), expected.join("\n"), "\n{timeline}\n");
}

/// The same fields with and without `concurrent`: a diamond, a barrier, a mount and a loner.
macro_rules! shapes {
    ($parent:ident, $child:ident, $($option:ident)?) => {
        #[lifespan($($option)?)]
        struct $child {
            #[input]
            t: Vec<u64>,
            #[resource(acquire = work(t[0]).await, release = work(t[1]).await)]
            left: (),
            #[resource(acquire = work(t[2]).await, release = work(t[3]).await)]
            right: (),
        }

        #[lifespan($($option)?)]
        struct $parent {
            #[input]
            t: Vec<u64>,
            #[resource(acquire = work(t[4]).await, release = work(t[5]).await)]
            a: (),
            #[resource(acquire = work(t[6]).await, release = work(t[7]).await, after = [a])]
            b: (),
            #[resource(acquire = work(t[8]).await, release = work(t[9]).await, after = [a])]
            c: (),
            #[mount(with = $child::builder(t.clone()))]
            child: $child,
            #[resource(acquire = work(t[10]).await, release = work(t[11]).await, after = [b, child])]
            d: (),
            #[hook(on_startup = work(t[12]).await, on_shutdown = work(t[13]).await)]
            barrier: (),
            #[resource(acquire = work(t[14]).await, release = work(t[15]).await)]
            e: (),
            #[resource(acquire = work(t[16]).await, release = work(t[17]).await)]
            f: (),
        }
    };
}
shapes!(InTurn, ChildInTurn,);
shapes!(AtOnce, ChildAtOnce, concurrent);

#[tokio::test(start_paused = true)]
async fn what_concurrent_would_save_is_what_it_does_save() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..100 {
        let times: Vec<_> = (0..18).map(|_| random.u64(1..200)).collect();
        let in_turn = timelines(InTurn::builder(times.clone())).await;
        let at_once = timelines(AtOnce::builder(times.clone())).await;
        for (in_turn, at_once) in in_turn.iter().zip(&at_once) {
            let both = format!("{times:?}\n{in_turn}\n{at_once}");
            assert_eq!(in_turn.concurrent_would_save(), in_turn.took() - at_once.took(), "{both}");
            assert_eq!(at_once.concurrent_would_save(), ms(0), "{both}");
            assert!(in_turn.critical_path().eq(at_once.critical_path()), "{both}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_steps_overlap_and_mounted_ones_have_paths() {
    let times = [100, 1, 200, 1, 50, 1, 50, 1, 250, 1, 100, 1, 50, 1, 50, 1, 20, 1];
    let [start, _] = timelines(AtOnce::builder(times.into())).await;
    assert_drawn(
        &start,
        &[
            "AtOnce started in 400ms",
            "  a            ░░░░░···································    50ms",
            "  child.left   ░░░░░░░░░░······························   100ms",
            "  child.right  ████████████████████····················   200ms",
            "  b            ·····░░░░░······························    50ms",
            "  c            ·····░░░░░░░░░░░░░░░░░░░░░░░░░··········   250ms",
            "  d            ····················██████████··········   100ms",
            "  barrier      ······························█████·····    50ms",
            "  e            ···································█████    50ms",
            "  f            ···································░░···    20ms",
            "  critical path: child.right → d → barrier → e (400ms)",
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_shows_what_failed_what_was_unfinished_and_what_was_released() {
    #[lifespan(concurrent)]
    struct App {
        #[resource(acquire = work(100).await, release = { work(50).await; fail("busy")? })]
        db: (),
        #[resource(acquire = fail("refused")?, on_error = degrade, retry = Retry::times(0))]
        cache: Option<()>,
        #[resource(acquire = (), when = false)]
        mail: Option<()>,
        #[resource(acquire = work(5000).await)]
        model: (),
        #[resource(acquire = { work(300).await; fail("password hunter2")? }, after = [db])]
        queue: (),
        #[resource(acquire = (), after = [queue])]
        never: (),
    }
    let [start, stop] = timelines(App::builder()).await;
    assert!(start.is_start() && !stop.is_start());
    assert_drawn(
        &start,
        &[
            "App failed to start after 400ms",
            "  db     ██████████······························   100ms",
            "  cache  ▏·······································     0ms  degraded",
            "  model  ░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░░   400ms  unfinished",
            "  queue  ··········██████████████████████████████   300ms  failed",
            "  critical path: db → queue (400ms)",
        ],
    );
    assert_drawn(
        &stop,
        &[
            "App stopped in 1.05s",
            "  (start)  ██████████████████████████████████████··   1.00s",
            "  db       ······································██    50ms  failed",
            "  critical path: (start) → db (1.05s)",
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn a_start_that_is_stopped_says_so() {
    #[lifespan]
    struct App {
        #[resource(acquire = work(60_000).await)]
        model: (),
    }
    let builder = App::builder().stop_on(work(12_340));
    let [start, _] = timelines_of(builder, async |builder| builder.serve(()).await).await;
    assert_drawn(
        &start,
        &[
            "App was stopped during its start, after 12.3s",
            "  model  ████████████████████████████████████████   12.3s  unfinished",
            "  critical path: model (12.3s)",
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn a_stop_shows_the_waits_for_requests_tasks_and_handles() {
    #[lifespan]
    struct App {
        #[resource(acquire = (), release = work(100).await)]
        db: (),
        #[task(run = { stop.await; work(100).await })]
        outbox: Task,
        #[task(run = stop.await)]
        sweeper: Task,
    }
    let body = async |app: Handle<'_, App>| {
        Handle::spawn(&app, async |_| work(100).await);
        let held = Handle::hold(&app);
        tokio::spawn(async move {
            work(300).await;
            drop(held);
        });
    };
    let [_, stop] = timelines_of(App::builder(), async |builder| builder.scope(body).await).await;
    assert_drawn(
        &stop,
        &[
            "App stopped in 400ms",
            "  (requests)  ██████████······························   100ms",
            "  sweeper     ··········▏·····························     0ms",
            "  outbox      ··········██████████····················   100ms",
            "  (handles)   ····················██████████··········   100ms",
            "  db          ······························██████████   100ms",
            "  critical path: (requests) → outbox → (handles) → db (400ms)",
        ],
    );
}

#[tokio::test(start_paused = true)]
async fn a_field_that_is_still_in_use_is_shown_as_kept() {
    #[lifespan]
    struct App {
        #[resource(acquire = (), release = work(100).await)]
        db: (),
    }
    let mut held = None;
    let body = async |app: Handle<'_, App>| held = Some(Handle::hold(&app));
    let builder = App::builder().stop_timeout(ms(10_000));
    let [_, stop] = timelines_of(builder, async |builder| builder.scope(body).await).await;
    let drawn = stop.to_string();
    assert!(
        drawn.lines().any(|line| line.starts_with("  db") && line.ends_with("kept")),
        "{drawn}"
    );
    assert!(stop.critical_path().eq(["(handles)"]), "{drawn}");
}

#[tokio::test]
async fn a_service_shows_its_bind_and_its_drain() {
    #[lifespan]
    struct App {
        #[task(run = Handle::request_stop(&app), once)]
        quit: Task,
    }
    let server = Server::with_async(async |_: Handle<'_, App>| {
        work(20).await;
        Ok(("127.0.0.1:0", Router::new()))
    });
    let builder = App::builder().drain_delay(ms(20));
    let [start, stop] = timelines_of(builder, async |builder| builder.serve(server).await).await;
    assert_eq!(start.critical_path().last(), Some("(bind)"), "{start}");
    assert_eq!(stop.critical_path().next(), Some("(drain)"), "{stop}");
}

#[lifespan]
struct Empty {}

#[tokio::test(start_paused = true)]
async fn a_struct_without_steps_has_only_a_headline() {
    let [start, stop] = timelines(Empty::builder()).await;
    assert_drawn(&start, &["Empty started in 0ms"]);
    assert_drawn(&stop, &["Empty stopped in 0ms"]);
}

#[tokio::test(start_paused = true)]
async fn the_start_is_reported_before_start_returns_and_a_panic_in_the_report_ends_nothing() {
    let (sender, reports) = mpsc::channel();
    let report = move |timeline: Timeline| {
        sender.send(timeline.is_start()).unwrap();
        panic!("cannot draw");
    };
    let running = Empty::builder().on_timeline(report).start().await.unwrap();
    assert_eq!(reports.try_recv(), Ok(true));
    running.shutdown().await.unwrap();
    assert_eq!(reports.try_recv(), Ok(false));
}

#[cfg(unix)]
#[tokio::test]
async fn an_operator_gets_them_with_a_variable() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        Empty::builder().run(async |_| ()).await
    }
    let run = async |value| crate::program::run_with(main, &[("LIFESPAN_TIMELINE", value)]).await;
    for on in ["1", " True "] {
        run(on).await.code(0).reported(&["Empty started in ", "Empty stopped in "]);
    }
    for off in ["", "0", "OFF"] {
        run(off).await.code(0).never_said("Empty");
    }
    run("bars").await.code(3).reported(&[r#"LIFESPAN_TIMELINE is "bars"; write 1 or 0"#]);
}
