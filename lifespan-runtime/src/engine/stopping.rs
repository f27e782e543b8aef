//! The Stopping phase: requests end, then tasks, then everything else that can still reach a field.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::budget::{Budget, GRACE};
use super::tasks::Tasks;
use crate::base::time::SLOW;
use crate::base::tracker::{Label, Tracker};
use crate::report::{Action, Event, FailureKind, Phase, Problem};
use crate::server::ServerControl;
use crate::state::{Access, Reservation};

#[derive(Clone, Copy)]
pub(crate) struct Stopping<'e> {
    pub(crate) access: &'e Access,
    pub(crate) server_control: &'e ServerControl,
    pub(crate) tasks: &'e Tasks,
}

impl<'e> Stopping<'e> {
    pub(crate) async fn stop(self, budget: &mut Budget, links: Reservation) {
        let began = budget.began;
        let stages = async {
            self.stop_requests(budget).await;
            self.tasks.stop_in_turn(&self.access.fields, budget).await;

            let in_time = budget.for_the_rest(self.work_ended()).await;
            drop(links);
            if !(in_time && budget.for_the_rest(self.everything_ended()).await) {
                self.cancel_the_rest().await;
            }
            self.report_cut_short();
        };
        tokio::select! {
            biased;
            () = stages => {}
            () = self.report_if_slow(began) => {}
        }
    }

    /// Says what the stop is waiting for, every few seconds since it began. It never returns.
    async fn report_if_slow(self, began: Instant) {
        let fields = &self.access.fields;
        loop {
            let into_period = began.elapsed().as_millis() % SLOW.as_millis();
            sleep(SLOW - Duration::from_millis(into_period as u64)).await;
            let running = self
                .tasks
                .launched
                .iter()
                .filter(|task| task.workers.is_busy() || task.owner.spawned.is_busy());
            let running: Vec<_> = running.map(|task| fields.reporter.path(task.id)).collect();
            let has_requests =
                self.server_control.connections.is_busy() || self.access.requests.spawned.is_busy();
            let waiting_for = match (has_requests, running.is_empty()) {
                (true, _) => "requests",
                (false, true) => "handles",
                (false, false) => &running.join(", "),
            };
            if fields.reporter.phase() == Phase::Stopping {
                fields.reporter.emit(Event::SlowStop { waiting_for, elapsed: began.elapsed() });
            }
        }
    }

    async fn stop_requests(self, budget: &mut Budget) {
        let (Self { access, server_control, tasks }, began) = (self, Instant::now());
        let finished = || async {
            server_control.connections.idle().await;
            access.requests.spawned.idle().await;
        };
        server_control.close();
        tasks.tell_early(&access.fields);
        let tasks_need_time = || {
            // A run that began after a "no" would have no time set aside for it.
            tasks.end_schedules();
            tasks.need_time()
        };
        if !budget.for_requests(finished(), tasks_need_time).await {
            // In this order, so that what a dropped request spawns, as from a drop guard, runs.
            access.requests.spawned.cancel_present();
            server_control.cut();
            budget.for_dropped_requests(finished()).await;
            self.report_cut_short();
        }
        access.fields.reporter.emit(Event::RequestsEnded { took: began.elapsed() });
    }

    /// What may still want a handle from a link.
    async fn work_ended(self) {
        self.server_control.connections.idle().await;
        self.access.holds.idle().await;
        for (_, tracker) in self.work() {
            tracker.idle().await;
        }
    }

    /// Call it once links are closed, so that no new lease can appear. Leases come first, since a
    /// handle may still call `hold` or `spawn` before it is dropped.
    async fn everything_ended(self) {
        self.access.leases.idle().await;
        self.work_ended().await;
    }

    /// The work that can be cancelled, apart from requests.
    fn work(self) -> impl Iterator<Item = (Action, &'e Tracker)> {
        let Self { access, tasks, .. } = self;
        let tasks = tasks.launched.iter().rev();
        tasks
            .flat_map(|task| [(Action::Run, &task.workers), (Action::Spawn, &*task.owner.spawned)])
            .chain([
                (Action::Spawn, &*access.requests.spawned),
                (Action::Release, &access.per_request),
            ])
    }

    async fn cancel_the_rest(self) {
        let access = self.access;
        self.work().for_each(|(_, tracker)| tracker.cancel());
        let _ = timeout(GRACE, self.everything_ended()).await;
        self.report_cut_short();

        let overstayed = |label: Label, action, message: String| {
            access.fields.reporter.fail(
                label.field,
                action,
                Problem::new(FailureKind::Overstayed, message),
            );
        };
        let mut explained = Vec::new();
        for (action, tracker) in self.work() {
            for label in tracker.labels() {
                overstayed(label, action, format!("{}is blocking its thread", label.subject()));
                explained.push(label.field);
            }
        }
        let leases = access.leases.labels().into_iter();
        let leases = leases.filter(|lease| !explained.contains(&lease.field));
        for label in access.holds.labels().into_iter().chain(leases) {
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
                self.access.fields.reporter.fail(
                    label.field,
                    action,
                    self.access.fields.reporter.control.out_of_time(&label.subject()),
                );
            }
        }
    }
}
