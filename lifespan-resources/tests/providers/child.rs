use std::fs;
use std::process::Stdio;
use std::time::Duration;

use lifespan::{Running, lifespan};
use lifespan_resources::child::{Process, ProcessProvider, process};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::ChildStdout;

use crate::support::*;

fn shell(script: &'static str) -> ProcessProvider {
    process("sh").options(|sh| sh.args(["-c", script]).stdout(Stdio::piped()))
}

/// Waits for the script's first line, which is the id of a process that it has set up.
async fn set_up(running: &Running<One<ProcessProvider>>) -> (u32, Lines<BufReader<ChildStdout>>) {
    let mut lines = BufReader::new(running.handle().value().take_stdout().unwrap()).lines();
    (lines.next_line().await.unwrap().unwrap().parse().unwrap(), lines)
}

fn is_alive(id: u32) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn pid(id: u32) -> Pid {
    Pid::from_raw(id.cast_signed())
}

#[tokio::test]
async fn its_whole_group_gets_sigterm_and_time_to_finish() {
    // The outer shell dies at once, and the inner one takes its time.
    const SCRIPT: &str = "sh -c 'trap \"sleep 0.3; echo finished; exit\" TERM; echo $$; \
                          while :; do sleep 0.1; done 2>/dev/null' & wait";
    let running = one(|| shell(SCRIPT)).start().await.unwrap();
    let (inner, mut lines) = set_up(&running).await;
    let outer = running.handle().value().id();
    assert_eq!(getpgid(Some(pid(inner))), Ok(pid(outer)));

    running.shutdown().await.unwrap();

    assert_eq!(lines.next_line().await.unwrap().unwrap(), "finished");
    assert!(!is_alive(outer) && !is_alive(inner));
}

const DEAF: &str = "trap '' TERM; sleep 600 & echo $!; wait";

#[tokio::test]
async fn one_that_ignores_sigterm_is_killed_and_named() {
    let running = one(|| shell(DEAF).grace(Duration::from_millis(200))).start().await.unwrap();
    let (grandchild, _) = set_up(&running).await;

    let error = running.shutdown().await.unwrap_err();

    assert_has(&error.to_string(), "sh did not end within 200ms of SIGTERM");
    eventually(false, async || is_alive(grandchild)).await;
}

#[tokio::test]
async fn it_is_killed_when_the_stop_runs_out_of_time() {
    let builder = one(|| shell(DEAF).grace(PATIENCE * 10)).stop_timeout(Duration::from_secs(1));
    let running = builder.start().await.unwrap();
    let (grandchild, _) = set_up(&running).await;

    running.shutdown().await.unwrap_err();

    eventually(false, async || is_alive(grandchild)).await;
}

#[tokio::test]
async fn its_death_stops_the_service_and_leaves_no_grandchild() {
    let running = one(|| shell(DEAF)).start().await.unwrap();
    let (grandchild, _) = set_up(&running).await;

    kill(pid(running.handle().value().id()), Signal::SIGKILL).unwrap();

    running.stopped().await;
    assert_has(&running.shutdown().await.unwrap_err().to_string(), "sh has ended, with signal: 9");
    eventually(false, async || is_alive(grandchild)).await;
}

#[tokio::test]
async fn a_restart_and_a_reload_each_start_another() {
    #[lifespan]
    struct App {
        #[resource(with = process("sleep").options(|it| it.arg("600")), on_error = restart, reload)]
        sidecar: Process,
    }

    let running = App::builder().start().await.unwrap();
    let id = || running.handle().sidecar().id();
    let first = id();

    kill(pid(first), Signal::SIGKILL).unwrap();
    eventually(true, async || id() != first).await;
    let second = id();
    reload(&running).await.unwrap();

    eventually(false, async || is_alive(second)).await;
    let third = id();
    assert!(is_alive(third));
    running.shutdown().await.unwrap();
    assert!(!is_alive(third));
}

#[tokio::test]
async fn a_missing_program_is_named_without_its_arguments() {
    let report = failure(|| process("/absent/program").options(|it| it.arg(PASSWORD))).await;

    assert_has(&report, "cannot run /absent/program: No such file");
}

#[tokio::test]
async fn a_reload_to_one_that_ends_at_once_keeps_the_old() {
    let started = std::sync::atomic::AtomicBool::new(false);
    let script = move || match started.swap(true, std::sync::atomic::Ordering::SeqCst) {
        false => shell("sleep 600"),
        true => shell("exit 1"),
    };
    let running = one(script).start().await.unwrap();

    assert_has(&reload(&running).await.unwrap_err().to_string(), "sh has ended");
    assert!(is_alive(running.handle().value().id()));
    running.shutdown().await.unwrap();
}
