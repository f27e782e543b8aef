//! What systemd hears, on a datagram socket that stands in for it.

use std::io::{self, PipeWriter, Write};
use std::process::Command;

use axum::Router;
use lifespan::axum::Server;
use lifespan::{Error, Handle, Task, lifespan};
use lifespan_tests::client::get;
use lifespan_tests::process::Process;
use lifespan_tests::{PATIENCE, soon};
use tempfile::TempDir;
use tokio::net::UnixDatagram;

use crate::program::{program, run_with};
use crate::{fail, work};

const EXTEND: &str = "EXTEND_TIMEOUT_USEC=15000000\n";
const STOPPING: &str = "STOPPING=1\nEXTEND_TIMEOUT_USEC=15000000\n";

struct Unit {
    process: Process,
    socket: UnixDatagram,
    stdin: PipeWriter,
    _directory: TempDir,
}

impl Unit {
    fn start(mut command: Command) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("notify");
        let socket = UnixDatagram::bind(&path).unwrap();
        let (reader, stdin) = io::pipe().unwrap();
        command.env("NOTIFY_SOCKET", path).stdin(reader);
        Self { process: Process::start(command), socket, stdin, _directory: directory }
    }

    async fn next(&self) -> String {
        let mut message = Vec::with_capacity(256);
        soon("a notification", self.socket.recv_buf(&mut message)).await.unwrap();
        String::from_utf8(message).unwrap()
    }

    async fn next_but_extensions(&self) -> String {
        loop {
            let message = self.next().await;
            if message != EXTEND {
                return message;
            }
        }
    }

    /// Lets the program's step in progress finish.
    fn go_on(&mut self) {
        writeln!(self.stdin).unwrap();
    }

    /// Waits for the exit, and gives the messages that have not been read, but for extensions.
    async fn rest(mut self, code: i32) -> Vec<String> {
        self.process.exit().await.code(code);
        let (socket, mut buffer) = (self.socket.into_std().unwrap(), [0; 256]);
        let next = || {
            let length = socket.recv(&mut buffer).ok()?;
            Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
        };
        std::iter::from_fn(next).filter(|message| message != EXTEND).collect()
    }
}

fn wait_until_told() {
    io::stdin().read_line(&mut String::new()).unwrap();
}

#[lifespan]
struct Slow {
    #[resource(blocking, acquire = wait_until_told(), release = wait_until_told())]
    db: (),
}

#[lifespan]
struct Quick {
    #[input]
    fails: bool,
    #[hook(on_startup = if *fails { fail("refused")? })]
    step: (),
}

#[tokio::test]
async fn a_slow_start_and_a_slow_stop_keep_extending_the_timeouts() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        tracing_subscriber::fmt().init();
        let server = Server::new("127.0.0.1:0", Router::new()).probes();
        Slow::builder().stop_timeout(PATIENCE).serve(server).await
    }
    let mut unit = Unit::start(program(main));
    assert_eq!([unit.next().await, unit.next().await], [EXTEND; 2]);
    unit.go_on();
    assert_eq!(unit.next_but_extensions().await, "READY=1\n");
    assert_eq!(get(unit.process.address().await, "/readyz").await.unwrap().status, 200);

    // Long enough for a stray extension, which would keep `RuntimeMaxSec` from ever ending.
    work(1500).await;
    unit.process.terminate();
    assert_eq!([unit.next().await, unit.next().await], [STOPPING, EXTEND]);
    unit.go_on();
    assert_eq!(unit.rest(0).await, [""; 0]);
}

#[tokio::test]
async fn a_start_that_fails_is_never_ready() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        Quick::builder(true).serve(()).await
    }
    assert_eq!(Unit::start(program(main)).rest(3).await, [STOPPING]);
}

#[tokio::test]
async fn a_port_that_is_taken_is_never_ready() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        Quick::builder(false).serve(Server::new(taken.local_addr().unwrap(), Router::new())).await
    }
    assert_eq!(Unit::start(program(main)).rest(3).await, [STOPPING]);
}

#[tokio::test]
async fn a_job_or_a_fixture_does_not_speak_for_the_process() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        Quick::builder(false).run(async |_| ()).await?;
        Quick::builder(false).scope(async |_| ()).await?;
        Quick::builder(false).start().await?.shutdown().await
    }
    assert_eq!(Unit::start(program(main)).rest(0).await, [""; 0]);
}

#[tokio::test]
async fn a_unit_with_a_watchdog_gets_signs_of_life() {
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        Quick::builder(false).serve(()).await
    }
    let mut command = program(main);
    command.env("WATCHDOG_USEC", "100000");
    let unit = Unit::start(command);
    while unit.next().await != "READY=1\n" {}
    for _ in 0..3 {
        assert_eq!(unit.next().await, "WATCHDOG=1\n");
    }
}

#[tokio::test]
async fn a_socket_that_is_gone_is_reported_once_and_does_not_end_the_service() {
    #[lifespan]
    struct App {
        #[task(run = Handle::request_stop(&app), once)]
        quit: Task,
    }
    #[lifespan::main]
    async fn main() -> Result<(), Error> {
        App::builder().serve(()).await
    }
    let directory = TempDir::new().unwrap();
    let missing = directory.path().join("notify");
    let exit = run_with(main, &[("NOTIFY_SOCKET", missing.to_str().unwrap())]).await;
    assert_eq!(exit.code(0).output.lines_with("cannot notify systemd").count(), 1);
}
