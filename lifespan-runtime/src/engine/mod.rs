//! The supervisor: one tokio task that takes a plan through the five phases.
//!
//! It polls one future for each node ([`field`]), and these take [`turns`] down the graph and back
//! up. A user's code always runs in some other task or thread, so that the supervisor can give up
//! on it.

mod attempt;
mod budget;
mod field;
mod host;
mod job;
mod scopes;
mod servers;
mod stopping;
mod tasks;
mod turns;
mod unwind;

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::sync::oneshot;
use tokio::time::Instant;

use self::budget::Budget;
use self::scopes::Scopes;
use self::servers::Group;
use self::tasks::Tasks;
use self::turns::Turns;
use crate::control::Cause;
use crate::journal::{log, log_phase};
use crate::plan::Given;
use crate::run::Run;
use crate::server::{Gate, ServerSpec};
use crate::state::Reservation;
use crate::{Phase, observe};

pub(crate) struct Launch {
    pub(crate) run: Arc<Run>,
    pub(crate) given: Given,
    pub(crate) links: Reservation,
    pub(crate) servers: Vec<ServerSpec>,
    /// Whatever watches for a reason to stop. It is dropped when the teardown is over.
    pub(crate) watcher: BoxFuture<'static, ()>,
    /// Dropped unsent if the start does not complete.
    pub(crate) ready: oneshot::Sender<()>,
    pub(crate) stopped: oneshot::Sender<()>,
}

/// What the fields' futures and the phases share.
struct Engine {
    run: Arc<Run>,
    turns: Turns,
    scopes: Scopes,
}

pub(crate) fn spawn(launch: Launch) {
    tokio::spawn(async move {
        let Launch { run, given, links, servers, mut watcher, ready, stopped } = launch;
        let engine = Engine { turns: Turns::new(&run.plan), scopes: Scopes::new(&run.plan), run };
        engine.scopes.open(&engine.run, 0, given);

        let lives = engine.run.plan.iter().map(|(id, _)| field::live(&engine, id));
        let fields = lives.collect::<FuturesUnordered<_>>().count();
        let phases = async {
            let _ended = engine.run.ended.clone().drop_guard();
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
        // A field that was kept outlives the phases, to be released if its holder lets go.
        tokio::join!(biased; phases, fields);
    });
}

impl Engine {
    async fn go_through_phases(
        &self,
        links: Reservation,
        servers: Vec<ServerSpec>,
        ready: oneshot::Sender<()>,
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
            let _ = ready.send(());
        }
        run.control.stopping.cancelled().await;

        let cause = run.control.cause().unwrap_or(Cause::Requested);
        let drains = self.turns.was_ready() && !servers.is_empty();
        let budget = Budget::new(run, drains.then(|| run.settings.drain_delay(cause)));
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
        stopping::stop_requests(run, &budget).await;
        tasks.stop_in_turn(run, &budget).await;
        stopping::stop_the_rest(run, &budget, &tasks, links).await;

        self.enter(Phase::Releasing, budget.began);
        self.turns.release_all(budget.releases_by).await;
        self.enter(Phase::Stopped, budget.began);
        probes.close().await;
    }

    fn enter(&self, phase: Phase, since: Instant) {
        self.run.board.enter(phase);
        log_phase(phase, since.elapsed());
        observe::entered(&self.run, phase);
    }
}
