//! The Stopping phase: requests end, then tasks, then everything else that can still reach a field.

use tokio::time::timeout;

use super::budget::{Budget, GRACE};
use super::tasks::Tasks;
use crate::error::Fault;
use crate::run::Run;
use crate::state::Reservation;
use crate::tracker::{Label, Tracker};
use crate::{Action, FailureKind};

pub(super) async fn stop(run: &Run, budget: &mut Budget, tasks: &Tasks, links: Reservation) {
    let stopping = Stopping { run, tasks };
    stopping.stop_requests(budget).await;
    tasks.stop_in_turn(run, budget).await;

    let in_time = budget.for_the_rest(stopping.work_ended()).await;
    drop(links);
    if !(in_time && budget.for_the_rest(stopping.everything_ended()).await) {
        stopping.cancel_the_rest().await;
    }
    stopping.report_cut_short();
}

#[derive(Clone, Copy)]
struct Stopping<'e> {
    run: &'e Run,
    tasks: &'e Tasks,
}

impl<'e> Stopping<'e> {
    async fn stop_requests(self, budget: &mut Budget) {
        let Self { run, tasks } = self;
        let (connections, spawned) = (&run.gate.connections, &run.requests.spawned);
        let finished = || async {
            connections.idle().await;
            spawned.idle().await;
        };
        run.gate.close();
        if !budget.for_requests(finished(), || tasks.need_time()).await {
            // In this order, so that what a dropped request spawns, as from a drop guard, runs.
            spawned.cancel_present();
            run.gate.cut();
            budget.for_dropped_requests(finished()).await;
            self.report_cut_short();
        }
    }

    /// What may still want a handle from a link.
    async fn work_ended(self) {
        self.run.gate.connections.idle().await;
        self.run.holds.idle().await;
        for (_, tracker) in self.work() {
            tracker.idle().await;
        }
    }

    /// Once links are closed. A lease can become a hold, and either can start work, but nothing can
    /// become a lease.
    async fn everything_ended(self) {
        self.run.leases.idle().await;
        self.work_ended().await;
    }

    /// The work that can be cancelled, apart from requests.
    fn work(self) -> impl Iterator<Item = (Action, &'e Tracker)> {
        let Self { run, tasks } = self;
        let tasks = tasks.launched.iter().rev();
        tasks
            .flat_map(|task| [(Action::Run, &task.workers), (Action::Spawn, &*task.owner.spawned)])
            .chain([(Action::Spawn, &*run.requests.spawned), (Action::Release, &run.per_request)])
    }

    async fn cancel_the_rest(self) {
        let run = self.run;
        self.work().for_each(|(_, tracker)| tracker.cancel());
        let _ = timeout(GRACE, self.everything_ended()).await;
        self.report_cut_short();

        let overstayed = |label: Label, action, message: String| {
            run.fail(label.node, action, Fault::new(FailureKind::Overstayed, message));
        };
        let mut explained = Vec::new();
        for (action, tracker) in self.work() {
            for label in tracker.labels() {
                overstayed(label, action, format!("{}is blocking its thread", label.subject()));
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

    /// Work that was dropped unfinished is a failure: it may have been in the middle of something.
    fn report_cut_short(self) {
        for (action, tracker) in self.work() {
            for label in tracker.take_cut_short() {
                self.run.fail(label.node, action, self.run.control.out_of_time(&label.subject()));
            }
        }
    }
}
