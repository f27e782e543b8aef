//! What a subscriber gets. Each program runs on a paused clock, so its durations are exact.

use std::process::ExitCode;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use lifespan::{Handle, Retry, Task, lifespan};
use lifespan_tests::process::Exit;
use tracing::info;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::program::run;
use crate::{fail, ms, work};

fn logged(spans: FmtSpan, body: impl Future) -> ExitCode {
    tracing_subscriber::fmt().without_time().with_span_events(spans).init();
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().start_paused(true).build().unwrap().block_on(body);
    ExitCode::SUCCESS
}

#[track_caller]
fn assert_log(exit: &Exit, expected: &[&str]) {
    let stdout = exit.code(0).output.stdout();
    // The test harness's own line comes first.
    let lines: Vec<_> = stdout.trim().lines().skip(1).map(str::trim).collect();
    assert_eq!(lines, expected, "{stdout}");
    assert_eq!(exit.output.stderr(), "");
}

#[tokio::test]
async fn every_step_is_logged_with_its_duration() {
    #[lifespan]
    struct App {
        #[resource(acquire = work(120).await, release = work(30).await)]
        db: (),
        #[hook(on_startup = work(2000).await)]
        migrate: (),
        #[task(run = { stop.await; work(50).await })]
        outbox: Task,
    }
    let exit = run(|| logged(FmtSpan::NONE, App::builder().scope(async |_| work(1).await))).await;
    assert_log(
        &exit,
        &[
            r#"INFO lifespan: acquired field="db" took=120.0ms"#,
            r#"INFO lifespan: acquired field="migrate" took=2.0s"#,
            r#"INFO lifespan: started field="outbox""#,
            "INFO lifespan: ready took=2.1s",
            "INFO lifespan: stopping cause=requested",
            r#"INFO lifespan: stopped field="outbox" took=50.0ms"#,
            r#"INFO lifespan: released field="db" took=30.0ms"#,
            "INFO lifespan: stopped took=80.0ms",
        ],
    );
}

#[tokio::test]
async fn a_users_events_are_in_the_span_of_their_step_which_ends_with_it() {
    #[lifespan]
    struct App {
        #[resource(
            acquire = {
                let stop = cx.stop();
                cx.spawn(async move { stop.await; info!("driver") });
                cx.defer(async { info!("unlock") });
                info!("connect");
            },
            release = info!("close"),
        )]
        db: (),
        #[resource(blocking, acquire = info!("load"))]
        model: (),
        #[task(run = { info!("send"); stop.await })]
        outbox: Task,
    }
    let exit = run(|| logged(FmtSpan::CLOSE, App::builder().scope(async |_| work(1).await))).await;
    exit.code(0).logged(&[
        r#"step{field="db" action=acquire}: operations::logs: connect"#,
        r#"step{field="db" action=acquire}: lifespan: close"#,
        r#"step{field="model" action=acquire}: operations::logs: load"#,
        r#"task{field="outbox"}: operations::logs: send"#,
        r#"step{field="db" action=release}: operations::logs: close"#,
        r#"step{field="db" action=defer}: operations::logs: unlock"#,
        r#"step{field="db" action=helper}: operations::logs: driver"#,
    ]);
}

#[tokio::test]
async fn each_run_of_a_task_has_a_span_of_its_own() {
    #[lifespan]
    struct App {
        #[task(run = info!("swept"), every = "1s")]
        sweep: Task,
    }
    let exit =
        run(|| logged(FmtSpan::CLOSE, App::builder().scope(async |_| work(1500).await))).await;
    let (swept, close) = (
        r#"task{field="sweep"}: operations::logs: swept"#,
        r#"task{field="sweep"}: lifespan: close"#,
    );
    exit.code(0).logged(&[swept, close, swept, close, "stopping"]);
}

#[tokio::test]
async fn a_slow_step_is_named_every_five_seconds() {
    #[lifespan]
    struct App {
        #[resource(acquire = work(16_000).await, release = work(6_000).await)]
        db: (),
        #[task(run = { stop.await; work(6_000).await })]
        outbox: Task,
    }
    let exit = run(|| {
        let builder = App::builder().stop_timeout(ms(60_000));
        let body = async |app: Handle<'_, App>| {
            Handle::spawn(&app, async |_| work(6_000).await);
            let held = Handle::hold(&app);
            tokio::spawn(async move {
                work(16_000).await;
                drop(held);
            });
        };
        logged(FmtSpan::NONE, builder.scope(body))
    })
    .await;
    assert_eq!(
        exit.output.lines_with("WARN").map(str::trim).collect::<Vec<_>>(),
        [
            r#"WARN lifespan: still acquiring after 5s field="db""#,
            r#"WARN lifespan: still acquiring after 10s field="db""#,
            r#"WARN lifespan: still acquiring after 15s field="db""#,
            r#"WARN lifespan: still stopping after 5s waiting_for="requests""#,
            r#"WARN lifespan: still stopping after 10s waiting_for="outbox""#,
            r#"WARN lifespan: still stopping after 15s waiting_for="handles""#,
            r#"WARN lifespan: still releasing after 5s field="db""#,
        ]
    );
}

#[tokio::test]
async fn a_failure_is_logged_before_anything_is_released() {
    #[lifespan]
    struct App {
        #[resource(acquire = (), release = info!("flush"))]
        _telemetry: (),
        #[resource(acquire = fail("refused")?, retry = Retry::times(1))]
        db: (),
    }
    let exit = run(|| logged(FmtSpan::NONE, App::builder().start())).await;
    exit.logged(&[
        "WARN lifespan: failed; retrying in ",
        r#"field="db" action=acquire error="refused""#,
        r#"ERROR lifespan: failed field="db" action=acquire error="refused""#,
        "stopping cause=failure",
        "flush",
    ]);
    assert_eq!(exit.output.stderr(), "");
}

#[tokio::test]
async fn a_check_is_logged_when_its_result_changes_and_not_at_every_probe() {
    #[lifespan]
    struct App {
        #[resource(
            acquire = AtomicUsize::new(0),
            check = if (3..6).contains(&db.fetch_add(1, SeqCst)) { fail("refused")? },
        )]
        db: AtomicUsize,
    }
    let exit = run(|| {
        let probe = async |app: Handle<'_, App>| {
            for _ in 0..9 {
                Handle::health(&app).await;
                work(500).await;
            }
        };
        logged(FmtSpan::NEW, App::builder().scope(probe))
    })
    .await;
    let stdout = exit.output.stdout();
    let while_ready = stdout.lines().skip_while(|line| !line.contains("ready")).skip(1);
    let while_ready = while_ready.take_while(|line| !line.contains("stopping")).map(str::trim);
    assert_eq!(
        while_ready.collect::<Vec<_>>(),
        [
            r#"WARN lifespan: failed; now failing field="db" action=check error="refused""#,
            r#"INFO lifespan: up again field="db""#,
        ]
    );
}

#[tokio::test]
async fn an_errors_text_cannot_forge_a_line_or_move_the_cursor() {
    #[lifespan]
    struct App {
        #[resource(acquire = fail("no\r\n INFO lifespan: ready\x1b[2J\u{202e}")?)]
        db: (),
    }
    let exit = run(|| logged(FmtSpan::NONE, App::builder().start())).await;
    assert_log(
        &exit,
        &[
            r#"ERROR lifespan: failed field="db" action=acquire error="no\r\n INFO lifespan: ready\u{1b}[2J\u{202e}""#,
            "INFO lifespan: stopping cause=failure",
            "INFO lifespan: stopped took=0.0ns",
        ],
    );
}

/// Otherwise a flush of telemetry, in the next release, would miss it.
#[tokio::test]
async fn the_span_of_a_step_on_a_thread_ends_before_the_next_step() {
    /// As if the thread lost its core just as it finished.
    struct SlowToLeave;

    impl<S: tracing::Subscriber> Layer<S> for SlowToLeave {
        fn on_exit(&self, _: &tracing::Id, _: Context<'_, S>) {
            if std::thread::current().name() == Some("lifespan") {
                std::thread::sleep(ms(100));
            }
        }
    }

    #[lifespan]
    struct App {
        #[resource(acquire = (), release = info!("flush"))]
        _telemetry: (),
        #[resource(blocking, acquire = (), release = ())]
        db: (),
    }
    let exit = run(|| {
        let logs = tracing_subscriber::fmt::layer().with_span_events(FmtSpan::CLOSE);
        tracing_subscriber::registry().with(SlowToLeave).with(logs).init();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(App::builder().scope(async |_| ())).unwrap();
        ExitCode::SUCCESS
    });
    exit.await.code(0).logged(&[r#"step{field="db" action=release}: lifespan: close"#, "flush"]);
}

#[tokio::test]
async fn only_a_release_that_went_well_is_logged_as_released() {
    #[lifespan]
    struct App {
        #[resource(acquire = ())]
        only_dropped: (),
        #[hook(on_shutdown = ())]
        goodbye: (),
        #[resource(acquire = (), release = fail("still busy")?)]
        failed: (),
        #[resource(acquire = cx.defer(async { fail("still locked") }))]
        not_cleaned_up: (),
    }
    let exit = run(|| logged(FmtSpan::NONE, App::builder().scope(async |_| ()))).await;
    assert_eq!(
        exit.output.lines_with("released").map(str::trim).collect::<Vec<_>>(),
        [
            r#"INFO lifespan: released field="goodbye" took=0.0ns"#,
            r#"INFO lifespan: released field="only_dropped" took=0.0ns"#,
        ]
    );
}

#[tokio::test]
async fn a_release_that_the_end_of_the_runtime_interrupts_is_named() {
    #[lifespan]
    struct App {
        #[resource(acquire = (), release = work(5000).await)]
        db: (),
    }
    let exit = run(|| {
        logged(FmtSpan::NONE, async {
            drop(App::builder().start().await);
            work(1000).await;
        })
    });
    assert_eq!(
        exit.await.output.stderr(),
        "lifespan: the runtime ended before `db` was released\n"
    );
}
