//! Traces and the log file. A process has one subscriber, so each test runs in its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use lifespan::lifespan;
use lifespan_resources::log_file::{self, LogFile};
use lifespan_resources::opentelemetry::{Traces, traces};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use crate::support::{PATIENCE, Port, assert_has, reload};

#[lifespan]
struct App {
    #[input]
    log: PathBuf,
    #[input]
    endpoint: watch::Receiver<String>,
    #[input]
    fails: bool,
    #[resource(with = log_file::append(log), reload)]
    _log: LogFile,
    #[resource(with = exporting(endpoint)?, reload)]
    _traces: Traces,
    #[resource(acquire = (), release = tracing::info_span!("last span").in_scope(|| tracing::info!("last line")))]
    last: (),
    #[hook(on_startup = (!fails).then_some(()).ok_or("no start")?)]
    gate: (),
}

/// The timer never fires, so only a flush can send anything.
fn exporting(
    endpoint: &watch::Receiver<String>,
) -> anyhow::Result<lifespan_resources::opentelemetry::TracesProvider<SpanExporter>> {
    let exporter = SpanExporter::builder().with_http().with_endpoint(&*endpoint.borrow());
    Ok(traces(exporter.build()?).options(|batch| batch.with_scheduled_delay(PATIENCE * 10)))
}

/// Runs `test` in a process of its own, once on each kind of runtime, with a log file's path.
fn alone(test: impl AsyncFnOnce(&Path)) {
    let mut runtime = match std::env::var("TEST_RUNTIME").as_deref() {
        Ok("current_thread") => Builder::new_current_thread(),
        Ok(_) => Builder::new_multi_thread(),
        Err(_) => {
            for flavour in ["current_thread", "multi_thread"] {
                let mut again = Command::new(std::env::current_exe().unwrap());
                again.args(["--exact", std::thread::current().name().unwrap()]);
                again.env("TEST_RUNTIME", flavour).env("NO_PROXY", "*").env_remove("RUST_LOG");
                let output = String::from_utf8(again.output().unwrap().stdout).unwrap();
                assert_has(&output, "ok. 1 passed");
            }
            return;
        }
    };
    let folder = TempDir::new().unwrap();
    runtime.enable_all().build().unwrap().block_on(test(&folder.path().join("log")));
}

/// Receives OTLP over HTTP, on a runtime of its own.
struct Collector {
    endpoint: String,
    received: Arc<Mutex<Vec<u8>>>,
}

impl Collector {
    fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let received = Arc::<Mutex<Vec<u8>>>::default();
        let all = received.clone();
        let router = axum::Router::new()
            .fallback(move |body: Bytes| async move { all.lock().unwrap().extend(body) });
        std::thread::spawn(move || {
            Runtime::new().unwrap().block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
            })
        });
        Self { endpoint, received }
    }

    /// Protobuf keeps a span's name as it is.
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.received.lock().unwrap()).into_owned()
    }
}

fn app(log: &Path, endpoint: &str, fails: bool) -> lifespan::Builder<App> {
    App::builder(log.into(), watch::channel(endpoint.to_owned()).1, fails).into()
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn the_last_span_and_line_arrive_after_a_stop() {
    alone(async |log| {
        let collector = Collector::start();
        let running = app(log, &collector.endpoint, false).start().await.unwrap();
        (0..5000).for_each(|_| tracing::info!("one of many"));
        assert_eq!(collector.text(), "");

        running.shutdown().await.unwrap();

        assert_has(&collector.text(), "last span");
        assert_has(&read(log), "last line");
        assert_eq!(read(log).matches("one of many").count(), 5000);
    });
}

#[test]
fn the_last_span_and_line_arrive_after_a_failed_start() {
    alone(async |log| {
        let collector = Collector::start();

        assert!(app(log, &collector.endpoint, true).start().await.is_err());

        assert_has(&collector.text(), "last span");
        assert_has(&read(log), "no start");
        assert_has(&read(log), "last line");
    });
}

#[test]
fn a_collector_that_is_away_or_hangs_fails_neither_the_start_nor_the_stop() {
    alone(async |log| {
        let port = Port::reserve();
        let endpoint = format!("http://test:s3cret@{}/", port.address());
        app(log, &endpoint, false).scope(async |_| ()).await.unwrap();

        let _silent = tokio::net::TcpListener::bind(port.address()).await.unwrap();
        app(log, &endpoint, false).scope(async |_| ()).await.unwrap();

        assert_has(&read(log), "the last spans were not exported");
        assert!(!read(log).contains("s3cret"), "{}", read(log));
    });
}

#[test]
fn a_reload_moves_to_a_new_collector_and_reopens_a_rotated_file() {
    alone(async |log| {
        let (old, new) = (Collector::start(), Collector::start());
        let (endpoint, current) = watch::channel(old.endpoint.clone());
        let running = App::builder(log.into(), current, false).start().await.unwrap();
        tracing::info_span!("early span").in_scope(|| tracing::info!("early line"));
        let open = tracing::info_span!("open span");

        let rotated = log.with_extension("1");
        fs::rename(log, &rotated).unwrap();
        endpoint.send_replace(new.endpoint.clone());
        reload(&running).await.unwrap();
        drop(open);
        running.shutdown().await.unwrap();

        assert_has(&old.text(), "early span");
        assert_has(&new.text(), "open span");
        assert_has(&new.text(), "last span");
        assert_has(&read(&rotated), "early line");
        assert_has(&read(log), "last line");
    });
}

#[test]
fn a_file_that_cannot_be_opened_fails_the_start_with_its_path() {
    alone(async |log| {
        let Err(error) = app(&log.join("inside"), "", false).start().await else { panic!() };

        assert_has(&error.to_string(), &format!("cannot open {}/inside", log.display()));
    });
}

#[test]
fn a_subscriber_of_the_programs_own_is_told_what_it_lacks() {
    alone(async |log| {
        tracing_subscriber::fmt().with_writer(log_file::writer()).init();
        let collector = Collector::start();

        assert!(app(log, &collector.endpoint, false).start().await.is_err());

        assert_has(&read(log), "add `lifespan_resources::opentelemetry::layer()`");
    });
}

#[test]
fn a_line_that_the_disk_refuses_goes_to_stderr() {
    #[lifespan(module = full)]
    struct Full {
        #[resource(with = log_file::append("/dev/full"))]
        _log: LogFile,
    }

    if std::env::var_os("TEST_RUNTIME").is_some() {
        let run = Full::builder().scope(async |_| tracing::error!("the last words"));
        return Runtime::new().unwrap().block_on(run).unwrap();
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]).env("TEST_RUNTIME", "any");
    assert_has(&String::from_utf8(again.output().unwrap().stderr).unwrap(), "the last words");
}

#[test]
fn lines_that_are_still_queued_at_the_end_fail_the_stop() {
    alone(async |log| {
        // Nobody reads this pipe, so it blocks like a disk that hangs.
        assert!(Command::new("mkfifo").arg(log).status().unwrap().success());
        let _open = fs::File::options().read(true).write(true).open(log).unwrap();
        let running = app(log, &Collector::start().endpoint, false).start().await.unwrap();
        (0..2000).for_each(|_| tracing::info!("{:1000}", "one of too many"));

        let error = running.shutdown().await.unwrap_err();

        assert_has(&error.to_string(), "lines are still not written to");
    });
}
