//! Writes events to `tracing`. A failure goes to stderr if nothing there took it.

use std::collections::HashMap;
use std::time::Duration;

use crate::base::clock::timestamp;
use crate::base::output::{Escaped, alert, log};
use crate::plan::{Plan, Role};
use crate::report::{Action, DropCause, Event, Failure, Listener, Phase, Status};

pub(crate) fn listener(plan: &Plan) -> Listener {
    let roles: HashMap<_, _> = plan.declared().map(|(_, it)| (it.path.clone(), it.role)).collect();
    Box::new(move |event| write(event, |field| roles.get(field).copied()))
}

fn write(event: Event<'_>, role: impl Fn(&str) -> Option<Role>) {
    let is_task = |field| matches!(role(field), Some(Role::Task));
    match event {
        Event::Phase { phase: phase @ (Phase::Ready | Phase::Stopped), elapsed } => {
            log!(info, took = %format_args!("{elapsed:.1?}"), "{phase}");
        }
        Event::Phase { phase, .. } => log!(debug, "{phase}"),
        Event::Stop { cause } => log!(info, %cause, "stopping"),
        Event::Listening { address } => log!(info, %address, "listening"),
        Event::Status { field, from, to } => match (from, to) {
            (Status::Pending, Status::Up) if is_task(field) => log!(info, field, "started"),
            (Status::Failing | Status::Degraded, Status::Up) if !is_task(field) => {
                log!(info, field, "up again");
            }
            (Status::Starting, Status::Down) => log!(warn, field, "abandoned by the stop"),
            _ => {}
        },
        Event::Step { field, action, took, succeeded: true } => match (action, role(field)) {
            (Action::Acquire, Some(Role::Resource | Role::Hook)) => done(field, "acquired", took),
            (Action::Release, Some(Role::Resource | Role::Hook)) => done(field, "released", took),
            (Action::Drain, _) => done(field, "drained", took),
            _ => {}
        },
        Event::TaskScheduled { field, at } => log!(debug, field, at = timestamp(at), "next run"),
        Event::TaskStopped { field, took, ended: true } => done(field, "stopped", took),
        Event::SlowStep { field, action, elapsed } => {
            let doing = if action == Action::Release { "releasing" } else { "acquiring" };
            log!(warn, field, "still {doing} after {}s", elapsed.as_secs());
        }
        Event::SlowStop { waiting_for, elapsed } => {
            log!(warn, waiting_for, "still stopping after {}s", elapsed.as_secs());
        }
        Event::Retry { failure, delay } => {
            let doing = if failure.action() == Action::Run { "restarting" } else { "retrying" };
            setback(failure, &format!("{doing} in {delay:.1?}"));
        }
        Event::Reload { whole: false, replaced: [], .. } => {}
        Event::Reload { replaced, took, succeeded: true, .. } => {
            log!(info, replaced = replaced.join(", "), took = %format_args!("{took:.1?}"), "reloaded");
        }
        Event::Replaced { field, is_absent: false } => log!(info, field, "replaced"),
        Event::Outdated { field, changed } => {
            let message = "kept as it was built, although what it mentions has changed";
            alert!(warn, { field, changed }, message, format_args!("{field}: {message}: {changed}"));
        }
        Event::Setback { failure, next } => setback(failure, next),
        Event::Failed { failure } | Event::RequestFailed { failure } => {
            let (field, action, error) = parts(failure);
            if alert!(error, { field, %action, error }, "failed", failure) {
                failure.problem.mark_as_on_stderr();
            }
        }
        Event::RequestDropped { method, path, cause } => {
            let message = match cause {
                DropCause::Stop => "request dropped during the stop",
                DropCause::Stall => "request dropped because its client stopped reading",
            };
            alert!(warn, { method = %Escaped(method), path }, message, format_args!("{message}: {method} {path}"));
        }
        Event::ConnectionsDropped { reason: error } => {
            let message = "queued connections dropped";
            alert!(warn, { error }, message, format_args!("{message}: {error}"));
        }
        Event::SpawnFailed { site, error } => {
            let on_stderr = format!("the work spawned at {site} failed: {error}");
            alert!(error, { %site, error }, "spawned work failed", on_stderr);
        }
        _ => {}
    }
}

fn done(field: &str, what: &str, took: Duration) {
    log!(info, field, took = %format_args!("{took:.1?}"), "{what}");
}

fn setback(failure: &Failure, next: &str) {
    let ((field, action, error), message) = (parts(failure), format!("failed; {next}"));
    alert!(warn, { field, %action, error }, message, format_args!("{failure}; {next}"));
}

fn parts(failure: &Failure) -> (Option<&str>, Action, String) {
    (failure.field(), failure.action(), failure.problem.to_string())
}
