//! The supervisor: one tokio task that takes a plan through the five phases.
//!
//! It polls one future for each node ([`field`]), and these take [`turns`] down the graph and back
//! up. A user's code always runs in some other task or thread, so that the supervisor can give up
//! on it.

mod attached;
mod attempt;
mod budget;
mod discarded;
mod field;
mod host;
mod job;
#[cfg(test)]
mod races;
mod release;
mod reporter;
mod scopes;
mod servers;
mod stopping;
mod tasks;
mod turns;
mod unwind;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use self::budget::Budget;
use self::scopes::Scopes;
use self::servers::Group;
use self::tasks::Tasks;
use self::turns::Turns;
use self::unwind::Kept;
use crate::control::Cause;
use crate::journal::{log, log_phase};
use crate::plan::Given;
use crate::run::Run;
use crate::server::{Gate, ServerSpec};
use crate::state::Reservation;
use crate::sync::cooperative;
use crate::tracker::{Label, Ticket};
use crate::{Phase, observe};

pub(crate) struct Launch {
    pub(crate) run: Arc<Run>,
    pub(crate) given: Given,
    pub(crate) links: Reservation,
    pub(crate) servers: Vec<ServerSpec>,
    /// Whatever watches for a reason to stop. It is dropped when the teardown is over.
    pub(crate) watcher: BoxFuture<'static, ()>,
    /// Dropped unsent if the start does not complete. The ticket counts as a request, so that even
    /// a stop that comes at once cannot pass the caller by.
    pub(crate) ready: oneshot::Sender<Ticket>,
    pub(crate) stopped: oneshot::Sender<()>,
}

/// What the fields' futures and the phases share.
struct Engine {
    run: Arc<Run>,
    turns: Turns,
    scopes: Scopes,
}

/// The task outlives `stopped` only to release what was kept.
pub(crate) fn spawn(launch: Launch) -> JoinHandle<()> {
    let Launch { run, given, links, servers, mut watcher, ready, stopped } = launch;
    let engine = Engine { turns: Turns::new(&run.plan), scopes: Scopes::new(&run.plan), run };
    engine.scopes.open(&engine.run, 0, given);

    let ended = Ended(engine.run.clone());
    tokio::spawn(async move {
        let phases = async {
            let _ended = ended;
            let watching = async {
                (&mut watcher).await;
                std::future::pending().await
            };
            tokio::select! {
                biased;
                () = watching => {}
                () = engine.go_through_phases(links, servers, ready) => {}
            }
            let _ = crate::call::drop_caught(watcher);
            let _ = stopped.send(());
        };
        let ((), kept) = tokio::join!(biased; phases, engine.live_all());
        unwind::release_late(kept).await;
    })
}

/// Dropped when the teardown is over, or else with the runtime.
struct Ended(Arc<Run>);

impl Drop for Ended {
    fn drop(&mut self) {
        self.0.board.abandon();
        self.0.control.stop(Cause::Requested);
        self.0.gate.close();
        self.0.ended.cancel();
    }
}

impl Engine {
    async fn live_all(&self) -> Vec<Kept<'_>> {
        let ids = 0..self.run.plan.nodes.len();
        let mut lives: FuturesUnordered<_> =
            ids.map(|id| cooperative(field::live(self, id))).collect();
        let mut kept = Vec::new();
        while let Some(left) = lives.next().await {
            kept.extend(left.map(|left| *left));
        }
        kept
    }

    async fn go_through_phases(
        &self,
        links: Reservation,
        servers: Vec<ServerSpec>,
        ready: oneshot::Sender<Ticket>,
    ) {
        let run = &self.run;
        let (probes, servers) = servers.into_iter().partition(|server| server.only_probes);
        let mut probes = Group::new(run, Gate::default(), probes);
        let mut servers = Group::new(run, run.gate.clone(), servers);
        let mut tasks = Tasks::default();

        let began = Instant::now();
        let start = async {
            probes.bind().await?;
            probes.accept();
            self.turns.start_all().await;
            links.open(run);
            servers.bind().await
        };
        let started = run.control.stopping.run_until_cancelled(start).await.flatten().is_some();
        if started && !run.control.is_stopping() {
            self.enter(Phase::Ready, began);
            self.turns.mark_ready();
            tasks.launch(self);
            servers.accept();
            let _ = ready.send(run.gate.connections.ticket(Label::default()));
        }
        run.control.stopping.cancelled().await;

        let cause = run.control.cause().unwrap_or(Cause::Requested);
        let drain_delay = run.settings.drain_delay(cause, !servers.is_empty());
        let drain_delay = if self.turns.was_ready() { drain_delay } else { Duration::ZERO };
        let teardown = run.plan.iter().map(|(id, _)| self.turns.teardown(run, id)).max();
        let mut budget = Budget::new(run, drain_delay, teardown.unwrap_or_default());
        log!(info, %cause, "stopping");
        observe::stopping(run, cause);
        if self.turns.was_ready() {
            self.enter(Phase::Draining, budget.began);
            run.gate.draining.cancel();
            budget.drain().await;
            self.enter(Phase::Stopping, budget.began);
        }
        servers.abandon();
        budget.settle(self.turns.settled()).await;
        stopping::stop(run, &mut budget, &tasks, links).await;

        self.enter(Phase::Releasing, budget.began);
        self.turns.release_all(run, budget.releases_by).await;
        self.enter(Phase::Stopped, budget.began);
        probes.close().await;
    }

    fn enter(&self, phase: Phase, since: Instant) {
        self.run.board.enter(phase);
        log_phase(phase, since.elapsed());
        observe::entered(&self.run, phase);
    }
}
