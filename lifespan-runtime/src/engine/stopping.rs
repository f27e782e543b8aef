//! The Stopping phase: requests end, then everything else that can still reach a field.

use tokio::time::timeout;

use super::budget::{Budget, GRACE};
use super::tasks::Tasks;
use crate::error::Fault;
use crate::run::Run;
use crate::settings::RAISE_STOP_TIMEOUT;
use crate::state::Reservation;
use crate::tracker::{Label, Tracker};
use crate::{Action, FailureKind};

pub(super) async fn stop_requests(run: &Run, budget: &Budget) {
    let (connections, spawned) = (&run.gate.connections, &run.requests.spawned);
    let finished = || async {
        connections.idle().await;
        spawned.idle().await;
    };
    run.gate.close();
    if !budget.for_requests(finished()).await {
        run.gate.cut();
        cancel(run, spawned, Action::Spawn);
        budget.for_dropped_requests(finished()).await;
        // Tasks are still running, and may spawn through a link.
        spawned.resume();
    }
}

pub(super) async fn stop_the_rest(run: &Run, budget: &Budget, tasks: &Tasks, links: Reservation) {
    let finished = || async {
        tasks.idle().await;
        run.gate.connections.idle().await;
        run.holds.idle().await;
        run.requests.spawned.idle().await;
        run.per_request.idle().await;
    };
    let mut in_time = budget.for_the_rest(finished()).await;
    drop(links);
    in_time = in_time && budget.for_the_rest(run.leases.idle()).await;
    if in_time {
        return;
    }

    let mut named = Vec::new();
    for task in tasks.0.iter().rev() {
        named.extend(cancel(run, &task.workers, Action::Run));
        named.extend(cancel(run, &task.owner.spawned, Action::Spawn));
    }
    named.extend(cancel(run, &run.requests.spawned, Action::Spawn));
    named.extend(cancel(run, &run.per_request, Action::Release));
    let _ = timeout(GRACE, async { tokio::join!(finished(), run.leases.idle()) }).await;

    let unexplained = |lease: &Label| named.iter().all(|named| named.node != lease.node);
    for label in
        run.holds.labels().into_iter().chain(run.leases.labels().into_iter().filter(unexplained))
    {
        let message = match label.site {
            Some(site) => format!("the handle from `Handle::hold` at {site} outlasted the stop"),
            None => "a handle outlasted the stop: its holder is blocking a thread, or kept a `'static` one".to_owned(),
        };
        run.fail(label.node, Action::Hold, Fault::new(FailureKind::Overstayed, message));
    }
}

/// Cancelling work is a failure, since it may have been in the middle of something.
fn cancel(run: &Run, tracker: &Tracker, action: Action) -> Vec<Label> {
    let labels = tracker.labels();
    let why = if run.control.hurried.is_cancelled() {
        "by a second signal".to_owned()
    } else {
        format!("at its deadline; to allow more time, raise {RAISE_STOP_TIMEOUT}")
    };
    for label in &labels {
        let what =
            label.site.map(|site| format!("the work spawned at {site} ")).unwrap_or_default();
        let fault = Fault::new(FailureKind::Cancelled, format!("{what}was cancelled {why}"));
        run.fail(label.node, action, fault);
    }
    tracker.cancel();
    labels
}
