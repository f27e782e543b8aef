//! The `LIFESPAN_*` variables, and the defaults under Kubernetes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use lifespan_tests::client::get;
use lifespan_tests::process::{self, Exit, Process, Signal};

use crate::fixture::*;

const VARIABLES: [&str; 3] =
    ["LIFESPAN_STEP_TIMEOUT", "LIFESPAN_STOP_TIMEOUT", "LIFESPAN_DRAIN_DELAY"];
const KUBERNETES: (&str, &str) = ("KUBERNETES_SERVICE_HOST", "kubernetes.invalid");
const SERVER: &str = "server=axum@127.0.0.1:0";

async fn stopped_with(variables: &[(&str, &str)]) -> Exit {
    let mut command = command(&[SERVER]);
    command.envs(variables.iter().copied());
    start_and_terminate(command).await.exit().await
}

/// A drain delay that is too long is cut to 80% of the stop's timeout, and the log says so.
pub async fn longest_drain(mut command: std::process::Command) -> String {
    command.arg(SERVER).env("LIFESPAN_DRAIN_DELAY", "1000h");
    let line = start_and_terminate(command).await.wait_for("drain_delay is cut to").await;
    line.split("cut to ").nth(1).unwrap().split(',').next().unwrap().to_owned()
}

#[tokio::test]
async fn a_bad_value_fails_the_start_before_anything_is_acquired() {
    let values = ["soon", "30", "-5s", "5 parsecs", "1e3s", "99999999999999999999s", "5s\nINFO ok"];
    each(pairs(VARIABLES, values), async |(name, value)| {
        let mut command = command(&[SERVER]);
        command.env(name, value);
        let exit = Process::start(command).exit().await;
        exit.code(3).never_said("acquire").never_said("listening");
        exit.reported(&[name, &format!("{value:?}"), "500ms, 30s, 1m30s"]);
    })
    .await;
}

#[tokio::test]
async fn every_bad_value_is_named_even_if_it_is_not_text() {
    let mut command = command(&[]);
    command.envs(VARIABLES.map(|name| (name, OsStr::from_bytes(b"\xff"))));
    Process::start(command).exit().await.code(3).reported(&VARIABLES);
}

#[tokio::test]
async fn values_work_as_people_type_them_and_override_the_builder() {
    let values = [
        ("30s", "24s"),
        ("30 s", "24s"),
        (" 30S\r\n", "24s"),
        ("30 Seconds", "24s"),
        ("1m30s", "72s"),
        ("1M", "48s"),
        ("1 min 30 sec", "72s"),
        ("2.5s", "2s"),
        ("5000ms", "4s"),
        // Unset, as a template writes it.
        ("", "480s"),
    ];
    each(values, async |(value, drain)| {
        let mut command = command(&[]);
        command.env("LIFESPAN_STOP_TIMEOUT", value);
        assert_eq!(longest_drain(command).await, drain, "for {value:?}");
    })
    .await;
}

#[tokio::test]
async fn no_time_for_the_stop_skips_no_release() {
    for zero in ["0", "0s"] {
        let variables = [("LIFESPAN_STOP_TIMEOUT", zero), ("LIFESPAN_DRAIN_DELAY", zero)];
        stopped_with(&variables).await.code(0).logged(&released_after(&["worker.stop ends"]));
    }
}

#[tokio::test]
async fn no_time_for_a_step_fails_the_start_without_a_panic() {
    let mut command = command(&["db.acquire=hang"]);
    command.env("LIFESPAN_STEP_TIMEOUT", "0");
    let exit = Process::start(command).exit().await;
    exit.code(3).reported(&["did not finish", "LIFESPAN_STEP_TIMEOUT"]).never_said("panicked");
    exit.logged(&["telemetry.acquire ends", "telemetry.release ends"]);
}

#[tokio::test]
async fn huge_durations_neither_panic_nor_skip_a_release() {
    let mut command = command(&[SERVER]);
    command.envs(VARIABLES.map(|name| (name, "18446744073709551615s")));
    let mut process = start_and_terminate(command).await;
    process.wait_for("cause=SIGTERM").await;
    process.signal_again(Signal::SIGINT).await;
    process.exit().await.code(0).logged(&RELEASES).never_said("panicked");
}

#[tokio::test]
async fn a_drain_longer_than_the_stop_leaves_time_for_the_releases() {
    let exit =
        stopped_with(&[("LIFESPAN_STOP_TIMEOUT", "4s"), ("LIFESPAN_DRAIN_DELAY", "1h")]).await;
    exit.code(0).logged(&released_after(&["drain_delay is cut to 3.2s"]));
}

#[tokio::test]
async fn under_kubernetes_the_stop_may_take_25_seconds() {
    let mut command = process::command(PROGRAM);
    command.envs([KUBERNETES]);
    assert_eq!(longest_drain(command).await, "20s");
}

#[tokio::test]
async fn under_kubernetes_a_server_drains_for_5_seconds_after_sigterm() {
    let mut command = command(&[SERVER]);
    command.envs([KUBERNETES]);
    let mut process = Process::start(command);
    let address = process.address().await;
    let began = Instant::now();
    process.terminate();
    process.wait_for("cause=SIGTERM").await;

    assert_eq!(get(address, "/answer/hello").await.unwrap().status, 200);
    process.exit().await.code(0).logged(&RELEASES);
    assert!(began.elapsed() >= Duration::from_secs(5));
}

#[tokio::test]
async fn nothing_else_drains_by_default() {
    let cases: [(&[_], &[_], _, _); 4] = [
        (&[KUBERNETES], &[SERVER], Signal::SIGTERM, true),
        (&[KUBERNETES], &[SERVER], Signal::SIGINT, false),
        (&[KUBERNETES], &[], Signal::SIGTERM, false),
        (&[], &[SERVER], Signal::SIGTERM, false),
    ];
    each(cases, async |(variables, arguments, signal, drains)| {
        // A drain of 5 s does not fit, so the log would mention it.
        let mut command = command(arguments);
        command.arg(SHORT_STOP).envs(variables.iter().copied());
        let mut process = Process::start(command);
        process.wait_for("worker.run begins").await;
        process.signal(signal);
        assert_eq!(process.exit().await.output.has("drain_delay is cut"), drains);
    })
    .await;
}
