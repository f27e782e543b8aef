//! As PID 1, which the kernel sends no signal that it has no handler for, and lets none kill.
//!
//! These need user namespaces, which not every machine allows. `.ci/namespaces` runs them.

use lifespan_tests::process::{self, Process, Signal};
use nix::unistd::Pid;

use crate::environment::longest_drain;
use crate::fixture::*;

/// `unshare`, which exits as its child does, and that child.
struct Container {
    process: Process,
    init: Pid,
}

impl Container {
    async fn start(arguments: &[&str], until: &str) -> Self {
        let mut command = process::command("unshare");
        command.args(["--map-root-user", "--pid", "--kill-child", PROGRAM, LONG_STOP]);
        command.args(arguments);
        let process = Process::start(command);
        let line = process.wait_for("PID 1 is known outside as").await;
        process.wait_for(until).await;
        Self { process, init: Pid::from_raw(line.rsplit(' ').next().unwrap().parse().unwrap()) }
    }

    /// Late enough not to count as a duplicate.
    async fn signal(&self, signal: Signal) {
        tokio::time::sleep(std::time::Duration::from_millis(150)).await;
        nix::sys::signal::kill(self.init, signal).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn sigterm_stops_pid_1_while_it_starts_and_while_it_runs() {
    let cases = [("cache.acquire=hang", "cache.acquire begins"), ("", "worker.run begins")];
    each(cases, async |(argument, until)| {
        let mut container = Container::start(&[argument], until).await;
        container.signal(Signal::SIGTERM).await;
        container.process.exit().await.code(0).logged(&["cause=SIGTERM", "db.release ends"]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_wedged_pid_1_exits_at_the_deadline() {
    let arguments = [SHORT_STOP, "flavor=current_thread", "worker.run=block"];
    let mut container = Container::start(&arguments, "blocks").await;
    container.signal(Signal::SIGTERM).await;
    container.process.exit().await.code(1).reported(&["exiting 3s after the stop began"]);
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_third_signal_ends_pid_1() {
    let arguments = ["worker.stop=hang", "cache.release=hang"];
    let mut container = Container::start(&arguments, "worker.run begins").await;
    for effect in ["worker.stop begins", "cache.release begins", "a third signal"] {
        container.signal(Signal::SIGINT).await;
        container.process.wait_for(effect).await;
    }
    container.process.exit().await.code(130);
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_signal_after_the_call_ends_pid_1_with_the_usual_code() {
    each([(Signal::SIGINT, 130), (Signal::SIGTERM, 143)], async |(signal, code)| {
        let mut container = Container::start(&["call=run", "after=hang"], "after begins").await;
        container.signal(signal).await;
        container.process.exit().await.code(code);
    })
    .await;
}

/// Runs `$3..` under the new root `$1`, which has the system's programs and the empty file `$2`.
const IN_A_NEW_ROOT: &str = r#"
    set -e
    for folder in /usr /lib /lib64 /nix "${3%/*}"; do
        if [ -d "$folder" ]; then mkdir -p "$1$folder" && mount --rbind "$folder" "$1$folder"; fi
    done
    mkdir -p "$1/run" && touch "$1$2"
    root=$1 && shift 2 && exec unshare --root "$root" "$@"
"#;

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn the_stop_may_take_9_seconds_in_a_container_and_otherwise_25() {
    let cases = [("/.dockerenv", "7.2s"), ("/run/.containerenv", "7.2s"), ("/other", "20s")];
    each(cases, async |(marker, drain)| {
        let root = tempfile::tempdir().unwrap();
        let mut command = process::command("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", IN_A_NEW_ROOT, "sh"]);
        command.arg(root.path()).args([marker, PROGRAM]);
        assert_eq!(longest_drain(command).await, drain, "with {marker}");
    })
    .await;
}
