//! Starts the fixture, whose arguments are explained in `src/bin/fixture`.

use std::process::Command;

use futures_util::future::join_all;
use lifespan_tests::process::{self, Exit, Process, Signal};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_fixture");

/// Outlasts a test's patience, so a test that sees the exit knows that nothing waited for it.
pub const LONG_STOP: &str = "stop_timeout=600";

/// Short enough to wait for, and long enough for the releases on a busy machine.
pub const SHORT_STOP: &str = "stop_timeout=3";

/// The end of the log of a teardown that went well.
pub const RELEASES: [&str; 3] = ["cache.release ends", "db.release ends", "telemetry.release ends"];

pub const FLAVORS: [&str; 2] = ["flavor=multi_thread", "flavor=current_thread"];
pub const MAINS: [&str; 2] = ["main=lifespan", "main=tokio"];

pub fn command(arguments: &[&str]) -> Command {
    let mut command = process::command(PROGRAM);
    command.arg(LONG_STOP).args(arguments);
    command
}

pub fn start(arguments: &[&str]) -> Process {
    Process::start(command(arguments))
}

pub async fn run(arguments: &[&str]) -> Exit {
    start(arguments).exit().await
}

/// Starts `command`, and sends SIGTERM once its task runs.
pub async fn start_and_terminate(command: Command) -> Process {
    let process = Process::start(command);
    process.wait_for("worker.run begins").await;
    process.signal(Signal::SIGTERM);
    process
}

pub async fn stopped(arguments: &[&str]) -> Exit {
    start_and_terminate(command(arguments)).await.exit().await
}

/// `events`, and then all the releases.
pub fn released_after<'a>(events: &[&'a str]) -> Vec<&'a str> {
    [events, &RELEASES].concat()
}

/// Runs `scenario` for each case. They mostly wait, so they overlap.
pub async fn each<T>(cases: impl IntoIterator<Item = T>, scenario: impl AsyncFn(T)) {
    join_all(cases.into_iter().map(|case| scenario(case))).await;
}

pub fn pairs<A: Copy, B: Copy, const N: usize, const M: usize>(
    ones: [A; N],
    others: [B; M],
) -> impl Iterator<Item = (A, B)> {
    ones.into_iter().flat_map(move |one| others.map(|other| (one, other)))
}
