//! What a run says: its `Error`, and its log.

use std::error::Error as _;
use std::io;
use std::num::ParseIntError;

use anyhow::Context;
use lifespan::{Phase, Task, lifespan};
use tokio::time::sleep;
use tracing::Level;

use crate::script::Act::*;
use crate::script::{Script, report, secs, up_and_down};

#[lifespan]
struct App {
    #[input]
    s: Script,
    #[resource(acquire = (), release = s.step("-telemetry").await?)]
    _telemetry: (),
    #[resource(acquire = s.step("+db").await?, release = s.step("-db").await?)]
    db: (),
    #[task(run = s.work("x", stop).await?)]
    x: Task,
}

#[tokio::test(start_paused = true)]
async fn the_report_says_when_it_went_wrong_and_lists_every_failure() {
    let s = Script::new().on("run x", Panics).on("-db", Fails);
    let error = up_and_down(App::builder(s)).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "App failed while running\n  - x (run): panicked: it blew up\n  - db (release): it broke"
    );
    assert_eq!(format!("{error:?}"), error.to_string());
    let phases: Vec<_> = error.failures().iter().map(|failure| failure.phase()).collect();
    assert_eq!(phases, [Phase::Ready, Phase::Releasing]);

    for (step, headline) in [("+db", "App failed to start"), ("stop x", "App did not stop cleanly")]
    {
        let report = report(up_and_down(App::builder(Script::new().on(step, Fails))).await);
        assert_eq!(report.lines().next(), Some(headline));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_keeps_its_source_and_prints_each_cause_once() {
    #[lifespan]
    struct App {
        #[resource(acquire = (), release = _ = "x".parse::<u8>().context("two\nlines")?)]
        wrapped: (),
        #[resource(acquire = "x".parse()?)]
        port: u16,
    }

    let error = up_and_down(App::builder()).await.unwrap_err();
    assert!(error.failures()[0].source().unwrap().is::<ParseIntError>());
    assert_eq!(
        error.to_string(),
        "App failed to start\n  - port (acquire): invalid digit found in string\n  \
         - wrapped (release): two\n    lines: invalid digit found in string"
    );
}

/// Makes each line of the log an event of the script.
struct Lines(Script);

impl io::Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.note(format!("[{}]", String::from_utf8_lossy(line).trim()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn log_warnings(s: Script) -> impl Drop {
    let format = tracing_subscriber::fmt().without_time().with_ansi(false).with_target(false);
    let subscriber = format.with_max_level(Level::WARN).with_writer(move || Lines(s)).finish();
    tracing::subscriber::set_default(subscriber)
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_logged_while_telemetry_is_still_up() {
    let s = Script::new().on("run x", Fails);
    let _log = log_warnings(s);
    up_and_down(App::builder(s)).await.unwrap_err();
    let events = s.events();
    assert!(events.starts_with("+db, run x, [ERROR failed field=\"x\""), "{events}");
    assert!(events.ends_with("\"it broke\"], -db, -telemetry"), "{events}");
}

#[tokio::test(start_paused = true)]
async fn a_slow_step_is_named_every_five_seconds_and_when_it_is_abandoned() {
    let s = Script::new().on("+db", Hangs);
    let _log = log_warnings(s);
    App::builder(s).stop_on(sleep(secs(11))).serve(()).await.unwrap();
    assert_eq!(
        s.timeline(),
        "+db; 5s [WARN still acquiring after 5s field=\"db\"]; \
         10s [WARN still acquiring after 10s field=\"db\"]; \
         12s +db cancelled, [WARN abandoned by the stop field=\"db\"], -telemetry"
    );
}

#[tokio::test(start_paused = true)]
async fn an_error_of_the_body_comes_before_the_failures_of_the_teardown() {
    #[lifespan]
    struct Import {
        #[input]
        closes: bool,
        #[resource(acquire = (), release = closes.then_some(()).ok_or("broken pipe")?)]
        connection: (),
    }

    crate::script::silence_the_log();
    let import = |closes| {
        Import::builder(closes).scope(async |_| Err::<(), _>(anyhow::Error::msg("row 17")))
    };
    let error = import(false).await.unwrap_err();
    let text = error.to_string();
    assert!(text.starts_with("Import failed while running\n  - run: row 17"), "{text}");
    assert!(text.ends_with("\n  - connection (release): broken pipe"), "{text}");
    assert_eq!(import(true).await.unwrap().unwrap_err().to_string(), "row 17");
}
