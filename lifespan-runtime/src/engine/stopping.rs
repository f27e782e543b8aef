//! The Stopping phase: requests end, then tasks, then everything else that can still reach a field.

use tokio::time::timeout;

use super::budget::{Budget, GRACE};
use super::tasks::Tasks;
use crate::error::Fault;
use crate::run::Run;
use crate::state::Reservation;
use crate::tracker::{Label, Tracker};
use crate::{Action, FailureKind};

pub(super) async fn stop(run: &Run, budget: &Budget, tasks: &Tasks, links: Reservation) {
    let mut stopping = Stopping { run, budget, tasks, cancelled: Vec::new() };
    stopping.stop_requests().await;
    tasks.stop_in_turn(run, budget).await;

    let in_time = budget.for_the_rest(stopping.work_ended()).await;
    drop(links);
    if !(in_time && budget.for_the_rest(stopping.everything_ended()).await) {
        stopping.cancel_the_rest().await;
    }
}

struct Stopping<'e> {
    run: &'e Run,
    budget: &'e Budget,
    tasks: &'e Tasks,
    /// What has been reported, so that work which cannot be cancelled is not reported twice.
    cancelled: Vec<(Action, Label)>,
}

impl<'e> Stopping<'e> {
    async fn stop_requests(&mut self) {
        let Self { run, budget, .. } = *self;
        let (connections, spawned) = (&run.gate.connections, &run.requests.spawned);
        let finished = || async {
            connections.idle().await;
            spawned.idle().await;
        };
        run.gate.close();
        if !budget.for_requests(finished()).await {
            run.gate.cut();
            self.cancel(Action::Spawn, spawned);
            budget.for_dropped_requests(finished()).await;
            // Tasks are still running, and may spawn through a link.
            spawned.resume();
        }
    }

    /// What may still want a handle from a link.
    async fn work_ended(&self) {
        self.run.gate.connections.idle().await;
        self.run.holds.idle().await;
        for (_, tracker) in self.work() {
            tracker.idle().await;
        }
    }

    /// Once links are closed. A lease can become a hold, and either can start work, but nothing can
    /// become a lease.
    async fn everything_ended(&self) {
        self.run.leases.idle().await;
        self.work_ended().await;
    }

    /// The work that can be cancelled, apart from requests.
    fn work(&self) -> impl Iterator<Item = (Action, &'e Tracker)> + use<'e> {
        let Self { run, tasks, .. } = *self;
        let tasks = tasks.0.iter().rev();
        tasks
            .flat_map(|task| [(Action::Run, &task.workers), (Action::Spawn, &task.owner.spawned)])
            .chain([(Action::Spawn, &run.requests.spawned), (Action::Release, &run.per_request)])
    }

    async fn cancel_the_rest(&mut self) {
        let run = self.run;
        self.work().for_each(|(action, tracker)| self.cancel(action, tracker));
        let _ = timeout(GRACE, self.everything_ended()).await;

        let overstayed = |label: Label, action, message: String| {
            run.fail(label.node, action, Fault::new(FailureKind::Overstayed, message));
        };
        let mut explained = Vec::new();
        for (action, tracker) in self.work() {
            for label in tracker.labels() {
                overstayed(label, action, format!("{}is blocking its thread", subject(label)));
                explained.push(label.node);
            }
        }
        let leases = run.leases.labels().into_iter();
        let leases = leases.filter(|lease| !explained.contains(&lease.node));
        for label in run.holds.labels().into_iter().chain(leases) {
            let message = match label.site {
                Some(site) => {
                    format!("the handle from `Handle::hold` at {site} outlasted the stop")
                }
                None => "a handle outlasted the stop: its holder is blocking a thread, or kept a \
                         `'static` handle or the `Running`"
                    .to_owned(),
            };
            overstayed(label, Action::Hold, message);
        }
    }

    /// Cancelling work is a failure, since it may have been in the middle of something.
    fn cancel(&mut self, action: Action, tracker: &Tracker) {
        for label in tracker.labels() {
            if !self.cancelled.contains(&(action, label)) {
                self.cancelled.push((action, label));
                let fault = self.run.control.out_of_time(&subject(label));
                self.run.fail(label.node, action, fault);
            }
        }
        tracker.cancel();
    }
}

fn subject(label: Label) -> String {
    label.site.map(|site| format!("the work spawned at {site} ")).unwrap_or_default()
}
