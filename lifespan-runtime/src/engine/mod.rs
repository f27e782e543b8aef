//! The supervisor: one tokio task that takes a plan through the five phases.
//!
//! It polls one future for each field ([`life`]), and these take [`turns`] down the graph and back
//! up. A user's code always runs in some other task or thread, so that the supervisor can give up
//! on it.

mod acquire_task;
mod attached;
mod attempt;
pub(crate) mod budget;
mod discarded;
mod drain;
mod field_reporter;
mod life;
mod limit;
mod optional_mounts;
mod record;
mod release;
mod replace;
mod retry;
pub(crate) mod scopes;
mod servers;
mod step_task;
pub(crate) mod stopping;
pub(crate) mod tasks;
mod turns;
mod unwind;
mod upkeep;

use std::future::pending;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::budget::Budget;
pub(crate) use self::budget::StopTiming;
use self::record::Record;
use self::replace::Healing;
use self::scopes::Scopes;
use self::servers::ServerGroup;
use self::stopping::Stopping;
use self::tasks::Tasks;
use self::turns::Turns;
use self::unwind::Kept;
use crate::base::clock::Clock;
use crate::base::sync::cooperative;
use crate::base::tracker::{Label, Ticket};
use crate::plan::Role;
use crate::report::{Cause, Event, Phase, Status};
use crate::server::{ServerControl, ServerSpec};
use crate::state::{Access, Reservation};
use crate::step::{Fields, Given, drop_caught};

pub(crate) struct Launch {
    pub(crate) access: Arc<Access>,
    pub(crate) given: Given,
    pub(crate) timing: StopTiming,
    pub(crate) clock: Clock,
    pub(crate) links: Reservation,
    pub(crate) servers: Vec<ServerSpec>,
    /// Whatever watches the run from outside. It is dropped when the teardown is over.
    pub(crate) watcher: BoxFuture<'static, ()>,
}

/// The caller's ends of a supervisor.
pub(crate) struct Spawned {
    /// Closes unsent if the start does not complete. The ticket counts as a request, so that even
    /// a stop that comes at once waits for the caller to take its handle.
    pub(crate) ready: oneshot::Receiver<Ticket>,
    /// The requests' time is up.
    pub(crate) out_of_time: CancellationToken,
    pub(crate) stopped: oneshot::Receiver<()>,
    /// The supervisor. It runs on after `stopped` only to release the fields that were still in
    /// use.
    pub(crate) task: JoinHandle<()>,
}

/// What the fields' futures and the phases share.
struct Engine {
    fields: Arc<Fields>,
    access: Arc<Access>,
    turns: Turns,
    scopes: Scopes,
    /// By field.
    records: Vec<Record>,
    healing: Healing,
    clock: Clock,
}

pub(crate) fn spawn(launch: Launch) -> Spawned {
    let Launch { access, given, timing, clock, links, servers, mut watcher } = launch;
    let fields = access.fields.clone();
    let server_control =
        ServerControl { closing: access.requests.stop.clone(), ..ServerControl::default() };
    let (turns, scopes) = (Turns::new(&fields.plan), Scopes::new(&fields.plan));
    scopes.open(&fields, 0, given);

    let ((ready, is_ready), (stopped, has_stopped)) = (oneshot::channel(), oneshot::channel());
    let out_of_time = server_control.out_of_time.clone();
    let end = EndOfRun { access: access.clone(), server_control };
    let task = tokio::spawn(async move {
        let records = fields.plan.iter().map(|_| Record::default()).collect();
        let healing = Healing::default();
        let engine = Engine { fields, access, turns, scopes, records, healing, clock };
        let phases = async {
            // Moved in, so that it is dropped before the late releases.
            let end = end;
            let watching = async {
                (&mut watcher).await;
                pending().await
            };
            tokio::select! {
                biased;
                () = watching => {}
                () = engine.go_through_phases(timing, &end.server_control, links, servers, ready) => {}
            }
            let _ = drop_caught(watcher);
            let _ = stopped.send(());
        };
        let ((), kept) = tokio::join!(biased; phases, engine.live_all());
        unwind::release_late(kept).await;
    });
    Spawned { ready: is_ready, out_of_time, stopped: has_stopped, task }
}

/// Closes the run when it is dropped: after the teardown, or with the runtime if that ends first.
struct EndOfRun {
    access: Arc<Access>,
    server_control: ServerControl,
}

impl Drop for EndOfRun {
    fn drop(&mut self) {
        self.access.reloads.close();
        self.access.fields.reporter.abandon();
        self.access.fields.reporter.control.stop(Cause::Requested);
        self.server_control.close();
        self.server_control.ended.cancel();
    }
}

impl Engine {
    async fn live_all(&self) -> Vec<Kept<'_>> {
        let lives = self.fields.plan.iter().map(|(id, _)| cooperative(life::live(self, id)));
        let mut lives: FuturesUnordered<_> = lives.collect();
        let mut kept = Vec::new();
        while let Some(left) = lives.next().await {
            kept.extend(left.map(|left| *left));
        }
        kept
    }

    /// Marks as up the tasks that [`Tasks::launch`] is about to start.
    fn announce_tasks(&self) {
        let Fields { plan, reporter, .. } = &*self.fields;
        for (id, _) in plan.iter().filter(|(_, field)| matches!(field.role, Role::Task)) {
            if reporter.status(id) == Status::Pending && !self.is_in_an_absent_mount(id) {
                reporter.set_status(id, Status::Up);
            }
        }
    }

    async fn go_through_phases(
        &self,
        timing: StopTiming,
        server_control: &ServerControl,
        links: Reservation,
        servers: Vec<ServerSpec>,
        ready: oneshot::Sender<Ticket>,
    ) {
        let Self { fields, access, turns, .. } = self;
        let (reporter, control) = (&fields.reporter, &fields.reporter.control);
        let (probes, servers) = servers.into_iter().partition(|server| server.only_probes);
        let probe_control =
            ServerControl { ended: server_control.ended.clone(), ..ServerControl::default() };
        let mut probes = ServerGroup::new(access, probe_control, probes);
        let mut servers = ServerGroup::new(access, server_control.clone(), servers);
        let mut tasks = Tasks::default();

        let began = Instant::now();
        let start = async {
            probes.bind().await?;
            probes.announce();
            probes.accept();
            turns.start_all().await;
            links.open(access);
            servers.bind().await
        };
        let started = control.stopping.run_until_cancelled(start).await.flatten().is_some();
        if started && !control.is_stopping() {
            // `ready` is the last event of the start, and comes before any of a task or a request.
            // The phase is set first, so that a probe which follows `listening` finds it.
            reporter.set_phase(Phase::Ready);
            self.announce_tasks();
            servers.announce();
            reporter.enter(Phase::Ready, began.elapsed());
            turns.mark_ready();
            tasks.launch(self);
            servers.accept();
            let _ = ready.send(server_control.connections.ticket(Label::default()));
            tokio::select! {
                biased;
                () = control.stopping.cancelled() => {}
                () = Box::pin(self.replace_on_demand()) => {}
                () = self.launch_as_mounts_arrive(&mut tasks) => {}
            }
        }
        control.stopping.cancelled().await;
        access.reloads.close();

        let cause = control.cause().unwrap_or(Cause::Requested);
        let drain = turns.was_ready().then(|| timing.drain_delay(cause, !servers.is_empty()));
        let teardown = fields.plan.iter().map(|(id, _)| turns.teardown(fields, id)).max();
        let mut budget = Budget::new(
            timing.timeout,
            drain.unwrap_or_default(),
            teardown.unwrap_or_default(),
            control,
        );
        let began = budget.began;
        reporter.emit(Event::Stop { cause: cause.name() });
        if turns.was_ready() {
            reporter.enter(Phase::Draining, began.elapsed());
            server_control.draining.cancel();
            self.drain_hooks(&budget).await;
            budget.drain().await;
            reporter.enter(Phase::Stopping, began.elapsed());
        }
        servers.abandon();
        budget.settle(turns.settled()).await;
        if !turns.was_ready() {
            self.drain_hooks(&budget).await;
        }
        Stopping { access, server_control, tasks: &tasks }.stop(&mut budget, links).await;

        reporter.enter(Phase::Releasing, began.elapsed());
        turns.release_all(fields, budget.releases_by).await;
        reporter.enter(Phase::Stopped, began.elapsed());
        probes.close().await;
    }
}
