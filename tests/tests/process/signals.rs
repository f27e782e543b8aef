//! The first, second and third signal, in each phase and after the last.

use lifespan_tests::process::Signal::{
    SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGUSR1,
};
use lifespan_tests::process::{self, Process};

use crate::fixture::*;

#[tokio::test]
async fn either_signal_is_a_clean_stop_under_either_main() {
    each(pairs(MAINS, FLAVORS), async |(main, flavor)| {
        for signal in [SIGTERM, SIGINT] {
            let mut process = start(&[main, flavor]);
            process.wait_for("worker.run begins").await;
            process.signal(signal);

            let exit = process.exit().await;
            let cause = format!("cause={signal}");
            exit.code(0).logged(&released_after(&[&cause, "worker.stop ends"]));
            assert_eq!(exit.output.stderr(), "");
        }
    })
    .await;
}

#[tokio::test]
async fn a_signal_during_a_slow_start_abandons_it_and_releases_what_is_up() {
    each(FLAVORS, async |flavor| {
        let mut process = start(&[flavor, "cache.acquire=hang", "server=axum@127.0.0.1:0"]);
        process.wait_for("cache.acquire begins").await;
        process.terminate();

        let exit = process.exit().await;
        exit.code(0).logged(&[
            "cache.acquire dropped",
            "db.release ends",
            "telemetry.release ends",
        ]);
        exit.never_said("cache.release").never_said("worker.run").never_said("listening");
    })
    .await;
}

#[tokio::test]
async fn a_signal_during_the_very_first_step_is_already_handled() {
    let mut process = start(&["telemetry.acquire=block", SHORT_STOP]);
    process.wait_for("telemetry.acquire blocks").await;
    process.terminate();
    let exit = process.exit().await;
    exit.code(1).reported(&["telemetry (acquire)", "blocking its thread"]).never_said("db.acquire");
}

#[tokio::test]
async fn a_second_signal_ends_the_drain() {
    let mut command = command(&["server=axum@127.0.0.1:0"]);
    command.env("LIFESPAN_DRAIN_DELAY", "5m");
    let mut process = start_and_terminate(command).await;
    process.wait_for("cause=SIGTERM").await;
    process.signal_again(SIGINT).await;
    process.exit().await.code(0).logged(&released_after(&["worker.stop ends"]));
}

#[tokio::test]
async fn a_second_signal_cancels_the_tasks_and_still_releases() {
    each(pairs(FLAVORS, [SIGTERM, SIGINT]), async |(flavor, signal)| {
        let mut process = start(&[flavor, "worker.stop=hang"]);
        process.wait_for("worker.run begins").await;
        process.signal(signal);
        process.wait_for("worker.stop begins").await;
        process.signal_again(SIGINT).await;

        let exit = process.exit().await;
        exit.code(1).logged(&released_after(&["worker.stop dropped"]));
        exit.reported(&["worker (run): was cancelled by a second signal"]);
    })
    .await;
}

#[tokio::test]
async fn a_second_signal_does_not_cut_a_release_short() {
    let mut process = start_and_terminate(command(&["cache.release=wait"])).await;
    process.wait_for("cache.release begins").await;
    process.signal_again(SIGINT).await;
    process.signal_again(SIGUSR1).await;
    process.exit().await.code(0).logged(&RELEASES);
}

#[tokio::test]
async fn a_third_signal_exits_at_once_even_if_the_runtime_is_wedged() {
    each(["cache.release=hang", "cache.release=block"], async |release| {
        let arguments = ["flavor=current_thread", "worker.stop=hang", release];
        let mut process = start_and_terminate(command(&arguments)).await;
        process.wait_for("worker.stop begins").await;
        process.signal_again(SIGINT).await;
        process.wait_for("cache.release begins").await;
        process.signal_again(SIGINT).await;
        process.exit().await.code(130).reported(&["a third signal"]).never_said("db.release");
    })
    .await;
}

#[tokio::test]
async fn signals_that_come_together_count_as_one() {
    let mut process = start(&["worker.stop=wait"]);
    process.wait_for("worker.run begins").await;
    // Of two kinds, which the kernel cannot merge, and held back until both are there.
    for signal in [SIGSTOP, SIGINT, SIGTERM, SIGCONT] {
        process.signal(signal);
    }
    process.wait_for("worker.stop begins").await;
    // Longer than a task gets after a second signal.
    tokio::time::sleep(std::time::Duration::from_millis(600)).await;
    process.signal(SIGUSR1);
    process.exit().await.code(0).logged(&released_after(&["worker.stop ends"]));
}

#[tokio::test]
async fn the_first_signal_does_not_hurry_a_stop_that_a_failure_began() {
    let mut process = start(&["child=wait", "worker.run=fail"]);
    process.wait_for("cause=failure").await;
    process.terminate();
    tokio::time::sleep(std::time::Duration::from_millis(600)).await;
    process.signal(SIGUSR1);

    let exit = process.exit().await;
    exit.code(1).logged(&released_after(&["child ends"])).reported(&["worker.run broke"]);
}

#[tokio::test]
async fn signals_act_as_usual_after_the_call_returns() {
    each(pairs(MAINS, [SIGTERM, SIGINT]), async |(main, signal)| {
        let mut after_a_job = start(&[main, "call=run", "after=hang"]);
        after_a_job.wait_for("after begins").await;
        after_a_job.signal(signal);
        after_a_job.exit().await.killed_by(signal);

        let mut after_a_signal = start_and_terminate(command(&[main, "after=block"])).await;
        after_a_signal.wait_for("after blocks").await;
        after_a_signal.signal_again(SIGINT).await;
        after_a_signal.exit().await.killed_by(SIGINT);
    })
    .await;
}

#[tokio::test]
async fn calls_for_embedding_leave_signals_alone() {
    each(["call=scope", "call=stop_on"], async |call| {
        let mut process = start_and_terminate(command(&[call, "body=hang"])).await;
        process.exit().await.killed_by(SIGTERM).never_said("release");
    })
    .await;
}

#[tokio::test]
async fn a_later_call_takes_the_signals_again() {
    let mut process = start(&["call=run,serve"]);
    process.wait_for_lines("worker.run begins", 2).await;
    process.terminate();
    process.exit().await.code(0).logged(&released_after(&["body ends", "cause=SIGTERM"]));
}

#[tokio::test]
async fn a_signal_during_the_teardown_of_a_finished_job_lets_nothing_start_after_it() {
    let calls = [("call=run,serve", false), ("call=run,run", true), ("call=run,start", true)];
    each(pairs(calls, [SIGTERM, SIGINT]), async |((calls, fails), signal)| {
        let mut process = start(&[calls, "db.release=wait"]);
        process.wait_for("db.release begins").await;
        process.signal(signal);
        process.signal_again(SIGUSR1).await;
        let exit = process.exit().await;
        exit.code(if fails { 128 + signal as i32 } else { 0 });
        assert_eq!(exit.output.lines_with("telemetry.acquire begins").count(), 1);
    })
    .await;
}

#[tokio::test]
async fn no_service_starts_after_one_that_a_signal_has_stopped() {
    let exit = stopped(&["call=serve,serve"]).await;
    exit.code(0).logged(&["after ends"]);
    assert_eq!(exit.output.lines_with("telemetry.acquire begins").count(), 1);
}

#[tokio::test]
async fn a_repeated_sigterm_changes_nothing() {
    for arguments in [["worker.stop=wait", "worker.stop begins"], ["after=wait", "after begins"]] {
        let mut process = start_and_terminate(command(&arguments[..1])).await;
        process.wait_for(arguments[1]).await;
        for signal in [SIGTERM, SIGTERM, SIGTERM, SIGTERM, SIGUSR1] {
            process.signal_again(signal).await;
        }
        process.exit().await.code(0).logged(&released_after(&["worker.stop ends"]));
    }
}

#[tokio::test]
async fn a_handler_of_the_program_works_after_a_job_has_taken_the_signals() {
    let calls = ["call=run,own_trigger", "call=run,own_loop"];
    each(pairs(calls, [SIGTERM, SIGINT]), async |(calls, signal)| {
        let mut process = start(&[calls]);
        process.wait_for_lines("worker.run begins", 2).await;
        process.signal(signal);
        let exit = process.exit().await;
        exit.code(0).logged(&released_after(&["telemetry.release ends", "worker.stop ends"]));
    })
    .await;
}

#[tokio::test]
async fn without_such_a_handler_the_signal_still_ends_the_program_in_order() {
    let mut process = start(&["call=run,hung_scope"]);
    process.wait_for("scope begins").await;
    process.signal(SIGINT);
    let exit = process.exit().await;
    exit.code(130).logged(&released_after(&["scope dropped"]));
    exit.reported(&["nothing has acted on SIGINT"]);
}

#[tokio::test]
async fn a_trigger_that_is_not_the_signal_does_not_swallow_it() {
    let mut process = start(&["call=run,stop_on"]);
    process.wait_for_lines("worker.run begins", 2).await;
    process.terminate();
    process.exit().await.code(0).logged(&released_after(&["cause=SIGTERM"]));
}

#[tokio::test]
async fn a_signal_is_not_lost_between_short_scopes() {
    let mut process = start(&["call=run,scopes"]);
    process.wait_for_lines("worker.run begins", 3).await;
    process.terminate();
    // It is killed if the signal falls between two scopes.
    let status = process.exit().await.status;
    assert!(status.code().is_none_or(|code| code == 143), "{status}");
}

#[tokio::test]
async fn a_signal_for_an_inner_run_reaches_the_lifespan_around_it() {
    let mut process = start(&["call=around_run"]);
    process.wait_for("inner begins").await;
    process.terminate();
    let exit = process.exit().await;
    exit.code(0);
    assert_eq!(exit.output.lines_with("telemetry.release ends").count(), 2);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_handler_that_was_there_first_is_never_bypassed() {
    let mut process = start(&["call=own_first,run", "after=wait"]);
    process.wait_for("after begins").await;
    process.terminate();
    process.signal_again(SIGUSR1).await;
    process.exit().await.code(0).logged(&["after ends"]);
}

#[tokio::test]
async fn after_a_sigterm_that_the_program_handled_nothing_starts_and_a_repeat_is_harmless() {
    let mut process = start(&["call=run,own_trigger,serve", "after=wait"]);
    process.wait_for_lines("worker.run begins", 2).await;
    process.terminate();
    process.wait_for("after begins").await;
    process.signal_again(SIGTERM).await;
    process.signal_again(SIGUSR1).await;
    let exit = process.exit().await;
    exit.code(0).logged(&["after ends"]);
    assert_eq!(exit.output.lines_with("telemetry.acquire begins").count(), 2);
}

/// A shell ignores SIGQUIT in the background, and the tests may have inherited that.
fn start_with(signals: &str) -> Process {
    let mut command = process::command("env");
    command.args([signals, PROGRAM, LONG_STOP]);
    Process::start(command)
}

#[tokio::test]
async fn sighup_and_sigquit_are_clean_stops() {
    each([SIGHUP, SIGQUIT], async |signal| {
        let mut process = start_with("--default-signal");
        process.wait_for("worker.run begins").await;
        process.signal(signal);
        process.exit().await.code(0).logged(&released_after(&[&format!("cause={signal}")]));
    })
    .await;
}

#[tokio::test]
async fn sighup_stays_ignored_as_under_nohup() {
    let mut process = start_with("--ignore-signal=HUP");
    process.wait_for("worker.run begins").await;
    process.signal(SIGHUP);
    process.signal_again(SIGTERM).await;
    process.exit().await.code(0).logged(&["cause=SIGTERM"]);
}
