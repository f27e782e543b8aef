//! The limits that each platform gets by default, and the line that logs them.

use std::path::Path;
use std::time::Duration;

use lifespan_tests::client::get;
use lifespan_tests::process::{self, Process, Signal};

use crate::environment::longest_drain;
use crate::fixture::*;

const SERVER: &str = "server=axum@127.0.0.1:0";

async fn limits(command: std::process::Command) -> String {
    Process::start(command).wait_for(" limits ").await
}

#[track_caller]
fn assert_has(line: &str, texts: &[&str]) {
    assert!(texts.iter().all(|text| line.contains(text)), "{line:?} lacks one of {texts:?}");
}

#[tokio::test]
async fn the_default_stop_ends_before_each_platforms_kill() {
    let cases: [(&[_], _, _, _); 9] = [
        (&["FLY_APP_NAME"], "Fly.io", 4, 5),
        (&["NOMAD_ALLOC_ID", "INVOCATION_ID"], "Nomad", 4, 5),
        (&["K_SERVICE"], "Cloud Run", 9, 10),
        (&["CLOUD_RUN_JOB"], "Cloud Run", 9, 10),
        (&["CLOUD_RUN_WORKER_POOL"], "Cloud Run", 9, 10),
        (&["ECS_CONTAINER_METADATA_URI_V4"], "ECS", 25, 30),
        (&["ECS_CONTAINER_METADATA_URI"], "ECS", 25, 30),
        (&["KUBERNETES_SERVICE_HOST"], "Kubernetes", 25, 30),
        // Knative.
        (&["KUBERNETES_SERVICE_HOST", "K_SERVICE"], "Kubernetes", 25, 30),
    ];
    each(cases, async |(variables, name, stop, kill)| {
        let command = || {
            let mut command = process::command(PROGRAM);
            command.envs(variables.iter().map(|name| (name, "set")));
            command
        };
        let stop_timeout = format!("stop_timeout=\"{stop}s (default)\"");
        let platform = format!("{name}, which by default kills {kill}s");
        assert_has(&limits(command()).await, &[&stop_timeout, &platform]);
        let four_fifths = Duration::from_secs(stop) * 4 / 5;
        assert_eq!(longest_drain(command()).await, format!("{four_fifths:?}"));
    })
    .await;
}

#[tokio::test]
async fn an_empty_variable_names_no_platform() {
    let mut command = process::command(PROGRAM);
    command.env("FLY_APP_NAME", "").env("INVOCATION_ID", "set");
    let contained = ["/.dockerenv", "/run/.containerenv"].iter().any(|it| Path::new(it).exists());
    let expected = if contained { ["a container", "\"9s"] } else { ["systemd", "\"25s"] };
    assert_has(&limits(command).await, &expected);
}

#[tokio::test]
async fn the_log_says_where_each_limit_came_from() {
    let mut command = command(&[SERVER]);
    command.env("LIFESPAN_STEP_TIMEOUT", "90s").env("LIFESPAN_STOP_TIMEOUT", "");
    command.env("KUBERNETES_SERVICE_HOST", "set");
    let expected = [
        "step_timeout=\"1m 30s (LIFESPAN_STEP_TIMEOUT)\"",
        "stop_timeout=\"10m (builder)\"",
        "drain_delay=\"5s (default)\"",
    ];
    assert_has(&limits(command).await, &expected);
}

/// Fly.io and Nomad stop a process with SIGINT.
#[tokio::test]
async fn on_fly_a_request_that_hangs_costs_no_release() {
    let mut command = process::command(PROGRAM);
    command.arg(SERVER).env("FLY_APP_NAME", "set");
    let mut process = Process::start(command);
    tokio::spawn(get(process.address().await, "/answer/hang"));
    process.wait_for("request begins").await;
    process.signal(Signal::SIGINT);
    process.exit().await.code(0).logged(&released_after(&["request dropped"]));
}
