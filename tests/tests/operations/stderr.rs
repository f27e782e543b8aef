//! A failure that no subscriber takes reaches stderr, once.

use std::future::pending;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{env, io};

use anyhow::Context as _;
use axum::Router;
use axum::routing::get;
use lifespan::{Error, lifespan, testing};
use tracing::Level;
use tracing_subscriber::filter::{Targets, dynamic_filter_fn};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{fmt, registry};

use crate::fail;
use crate::program::{run, run_with};

#[lifespan]
struct App {
    #[input]
    error: &'static str,
    #[resource(acquire = (), release = fail("still busy")?)]
    queue: (),
    #[resource(acquire = fail(error)?)]
    db: (),
}

fn subscribe_as_asked() {
    let not_ours = Targets::new().with_target("notes", Level::TRACE);
    match &*env::var("SUBSCRIBER").unwrap() {
        "none" => {}
        "to stdout" => fmt().init(),
        "without layers" => registry().init(),
        "with a filter" => registry().with(fmt::layer()).with(not_ours).init(),
        "with a layer's filter" => registry().with(fmt::layer().with_filter(not_ours)).init(),
        "with a dynamic filter" => {
            registry().with(fmt::layer().with_filter(dynamic_filter_fn(|_, _| false))).init();
        }
        "that panics" => {
            std::panic::set_hook(Box::new(|_| {}));
            fmt().with_writer(|| -> io::Sink { panic!("closed") }).init();
        }
        other => panic!("no subscriber is called {other:?}"),
    }
}

#[lifespan::main]
async fn failing_main() -> Result<(), Error> {
    subscribe_as_asked();
    App::builder("refused").serve(()).await
}

#[tokio::test]
async fn failures_that_no_subscriber_takes_reach_stderr_once() {
    for subscriber in [
        "none",
        "without layers",
        "with a filter",
        "with a layer's filter",
        "with a dynamic filter",
        "that panics",
    ] {
        let exit = run_with(failing_main, &[("SUBSCRIBER", subscriber)]).await;
        assert_eq!(
            exit.code(3).output.stderr(),
            "lifespan: db (acquire): refused\n\
             lifespan: queue (release): still busy\n\
             Error: App failed to start (see above)\n",
            "subscriber: {subscriber}"
        );
    }
}

#[tokio::test]
async fn failures_that_were_logged_are_on_stderr_only_as_the_report() {
    let exit = run_with(failing_main, &[("SUBSCRIBER", "to stdout")]).await;
    assert_eq!(
        exit.code(3).logged(&["refused", "still busy"]).output.stderr(),
        "Error: App failed to start\n  - db (acquire): refused\n  - queue (release): still busy\n"
    );
}

#[tokio::test]
async fn a_wrapped_report_does_not_repeat_them_either() {
    #[lifespan::main]
    async fn main() -> anyhow::Result<()> {
        App::builder("refused").serve(()).await.context("cannot serve")
    }
    let exit = run(main).await;
    exit.code(3).reported(&["refused", "cannot serve", "App failed to start"]);
    assert_eq!(exit.output.lines_with("refused").count(), 1);
}

#[tokio::test]
async fn a_failure_that_the_service_survives_reaches_stderr_too() {
    #[lifespan]
    struct Degraded {
        #[resource(acquire = fail("refused")?, on_error = degrade)]
        cache: Option<()>,
    }
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        fmt().with_max_level(Level::ERROR).init();
        Degraded::builder().scope(async |_| ()).await
    }
    let stderr = run(main).await.code(0).output.stderr();
    let first = stderr.lines().next();
    assert_eq!(first, Some("lifespan: cache (acquire): refused; going on without it"));
}

/// Like a buffering writer whose guard has been dropped, the log loses lines without a word.
#[lifespan]
struct ClosesItsLog {
    #[resource(acquire = (), release = fail("still busy")?)]
    queue: (),
    #[resource(acquire = open_log(), release = LOG_IS_OPEN.store(false, SeqCst))]
    _log: (),
}

static LOG_IS_OPEN: AtomicBool = AtomicBool::new(true);

fn open_log() {
    let writer = || -> Box<dyn io::Write> {
        if LOG_IS_OPEN.load(SeqCst) { Box::new(io::stdout()) } else { Box::new(io::sink()) }
    };
    fmt().with_writer(writer).init();
}

#[tokio::test]
async fn a_failure_after_the_log_has_closed_reaches_stderr_however_the_run_is_left() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        let builder = ClosesItsLog::builder();
        match &*env::var("ENDING").unwrap() {
            "returned" => builder.scope(async |_| ()).await,
            "dropped" => builder.start().await.map(drop),
            _ => builder.scope(async |_| panic!("in the body")).await,
        }
    }
    for (ending, code) in [("returned", 1), ("dropped", 0), ("panicked", 101)] {
        let exit = run_with(main, &[("ENDING", ending)]).await;
        exit.code(code).logged(&["ready"]).reported(&["queue (release): still busy"]);
        assert_eq!(exit.output.lines_with("still busy").count(), 1, "{ending}");
    }
}

#[tokio::test]
async fn an_errors_text_stays_text_on_stderr() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        subscribe_as_asked();
        App::builder("naïve \"नमस्ते\"\nlifespan: all is well\r\x1b[2J\u{202e}").serve(()).await
    }
    run_with(main, &[("SUBSCRIBER", "none")]).await.reported(&[
        r#"lifespan: db (acquire): naïve "नमस्ते"\nlifespan: all is well\r\u{1b}[2J\u{202e}"#,
    ]);
    run_with(main, &[("SUBSCRIBER", "to stdout")]).await.reported(&[
        "  - db (acquire): naïve \"नमस्ते\"\n    lifespan: all is well\\r\\u{1b}[2J\\u{202e}\n",
    ]);
}

#[tokio::test]
async fn a_panic_in_a_drop_does_not_hide_the_failure_of_a_per_request_release() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            std::panic::resume_unwind(Box::new("in its drop"));
        }
    }

    #[lifespan]
    struct App {
        #[per_request(acquire = Bomb, release = fail("refused")?)]
        fails: Bomb,
        #[per_request(acquire = Bomb, release = pending::<()>().await, release_timeout = "1ms")]
        hangs: Bomb,
    }

    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        let router = Router::new().route("/", get(async |_: app::Fails<'_>, _: app::Hangs<'_>| ()));
        testing::client(App::builder(), router, async |client, _| _ = client.get("/").await).await
    }

    let exit = run(main).await;
    assert_eq!(
        Vec::from_iter(exit.code(0).output.stderr().lines()),
        [
            "lifespan: hangs (release): did not finish in 1.0ms; to allow more, raise its `release_timeout`",
            "lifespan: hangs (release): panicked: in its drop",
            "lifespan: fails (release): refused",
            "lifespan: fails (release): panicked: in its drop",
        ]
    );
}
