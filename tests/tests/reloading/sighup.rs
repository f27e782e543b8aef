//! What SIGHUP does to a real process, whenever it comes.

use std::io::{self, PipeWriter, Write};
use std::process::Command;
use std::time::Duration;

use lifespan::{Error, lifespan};
use lifespan_tests::PATIENCE;
use lifespan_tests::process::{Process, Signal};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Mutex, mpsc};

use crate::program::program;

/// The lines of stdin. Waiting for one can be cancelled, unlike a read.
struct Lines(Mutex<mpsc::UnboundedReceiver<String>>);

impl Lines {
    fn new() -> Self {
        let (sender, lines) = mpsc::unbounded_channel();
        std::thread::spawn(move || io::stdin().lines().try_for_each(|it| sender.send(it.unwrap())));
        Self(Mutex::new(lines))
    }

    async fn next(&self, purpose: &str) -> String {
        println!("waiting to {purpose}");
        self.0.lock().await.recv().await.unwrap()
    }
}

/// The test decides when each step ends, and what `limit` is.
#[lifespan]
struct Scripted {
    #[resource(acquire = Lines::new(), release = drop(lines.next("finish").await))]
    lines: Lines,
    #[resource(acquire = lines.next("read").await.parse()?, reload)]
    limit: u32,
}

#[lifespan::main]
async fn scripted() -> Result<(), Error> {
    tracing_subscriber::fmt().with_ansi(false).init();
    Scripted::builder().stop_timeout(PATIENCE).serve(()).await
}

pub struct Service {
    pub process: Process,
    stdin: PipeWriter,
}

impl Service {
    /// Gives a service that waits for its first limit.
    pub async fn launch(configure: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let (mut command, (reader, stdin)) = (program(scripted), io::pipe().unwrap());
        configure(&mut command).stdin(reader);
        let service = Self { process: Process::start(command), stdin };
        service.wait_for_read(1).await;
        service
    }

    async fn start() -> Self {
        let mut service = Self::launch(|command| command).await;
        service.tell("1");
        service.process.wait_for("ready").await;
        service
    }

    pub fn tell(&mut self, line: &str) {
        writeln!(self.stdin, "{line}").unwrap();
    }

    pub fn hang_up(&self) {
        self.process.signal(Signal::SIGHUP);
    }

    pub async fn wait_for_read(&self, number: usize) {
        self.process.wait_for_lines("waiting to read", number).await;
    }

    async fn reads_after_a_pause(&self) -> usize {
        tokio::time::sleep(Duration::from_millis(300)).await;
        self.process.output().lines_with("waiting to read").count()
    }

    /// Stops it cleanly, and gives how often it has begun to read the limit.
    pub async fn stop(mut self) -> usize {
        self.process.terminate();
        self.process.wait_for("waiting to finish").await;
        self.tell("");
        let exit = self.process.exit().await;
        exit.code(0).logged(&["cause=SIGTERM"]).output.lines_with("waiting to read").count()
    }
}

#[tokio::test]
async fn it_reloads_and_the_service_runs_on() {
    let mut service = Service::start().await;
    service.hang_up();
    service.tell("2");
    assert!(service.process.wait_for("reloaded").await.contains(r#"replaced="limit""#));
    assert_eq!(service.stop().await, 2);
}

/// The file may have changed after the start read it.
#[tokio::test]
async fn during_the_start_it_reloads_once_the_service_is_ready() {
    let mut service = Service::launch(|command| command).await;
    service.hang_up();
    service.tell("1");
    service.tell("2");
    service.process.wait_for("reloaded").await;
    let log = service.process.output().stdout();
    assert!(log.find("ready").unwrap() < log.find("reloaded").unwrap());
    assert_eq!(service.stop().await, 2);
}

#[tokio::test]
async fn a_burst_during_a_reload_makes_one_more() {
    let mut service = Service::start().await;
    service.hang_up();
    service.wait_for_read(2).await;
    for _ in 0..50 {
        service.hang_up();
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    service.tell("2");
    service.wait_for_read(3).await;
    service.tell("3");
    service.process.wait_for_lines("reloaded", 2).await;
    // On a busy machine, the last signals may be heard after the second reload has begun.
    service.tell("4");
    assert!(service.reads_after_a_pause().await <= 4);
}

#[tokio::test]
async fn during_the_stop_it_neither_reloads_nor_hurries() {
    let mut service = Service::start().await;
    service.process.terminate();
    service.process.wait_for("waiting to finish").await;
    for _ in 0..3 {
        service.process.signal_again(Signal::SIGHUP).await;
    }
    assert_eq!(service.reads_after_a_pause().await, 1);
    service.tell("");
    service.process.exit().await.code(0).logged(&[r#"released field="lines""#]);
}

#[tokio::test]
async fn it_stops_a_struct_without_reload_keys_even_one_that_heals() {
    #[lifespan]
    struct App {
        #[resource(acquire = 1, on_error = restart)]
        broker: u32,
        #[resource(acquire = 1, on_error = degrade)]
        cache: Option<u32>,
    }
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        tracing_subscriber::fmt().with_ansi(false).init();
        App::builder().serve(()).await
    }
    let mut process = Process::start(program(main));
    process.wait_for("ready").await;
    process.signal(Signal::SIGHUP);
    process.exit().await.code(0).logged(&["cause=SIGHUP", r#"released field="broker""#]);
}

#[tokio::test]
async fn it_reloads_even_if_it_was_ignored_as_under_nohup() {
    let mut service = Service::launch(|command| {
        let mut nohup = lifespan_tests::process::command("nohup");
        nohup.arg(command.get_program()).args(command.get_args());
        nohup.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        *command = nohup;
        command
    })
    .await;
    service.tell("1");
    service.process.wait_for("ready").await;
    service.hang_up();
    service.wait_for_read(2).await;
    assert_eq!(service.stop().await, 2);
}

#[tokio::test]
async fn it_reloads_beside_a_handler_of_the_programs_own() {
    #[lifespan]
    struct App {
        #[resource(acquire = 1, reload)]
        limit: u32,
    }
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        tracing_subscriber::fmt().with_ansi(false).init();
        let mut own = signal(SignalKind::hangup()).unwrap();
        tokio::spawn(async move { own.recv().await.map(|()| println!("reopening the log")) });
        App::builder().serve(()).await
    }
    let process = Process::start(program(main));
    process.wait_for("ready").await;
    process.signal(Signal::SIGHUP);
    process.wait_for("reopening the log").await;
    process.wait_for("reloaded").await;
}
