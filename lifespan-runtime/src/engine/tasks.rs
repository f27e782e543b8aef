//! `#[task]` fields: launched together once everything is up, and stopped in reverse.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::budget::Budget;
use super::worker::{Worker, task_value};
use crate::Status;
use crate::error::Fault;
use crate::journal::{log, log_step};
use crate::plan::{NodeId, Options, Role};
use crate::run::{Owner, Run};
use crate::sync::cooperative;
use crate::timeline::Lap;
use crate::tracker::{Label, Tracker};

const MOST_WORKERS: usize = 65_536;

#[derive(Default)]
pub(super) struct Tasks {
    /// In declaration order.
    pub(super) launched: Vec<Launched>,
    /// The runs in progress that the stop would wait for.
    awaited_runs: Arc<Tracker>,
    /// No further run of a periodic task begins.
    last_runs: CancellationToken,
}

pub(super) struct Launched {
    id: NodeId,
    pub(super) workers: Tracker,
    pub(super) owner: Arc<Owner>,
}

pub(super) fn validate(options: &Options) -> Result<(), Fault> {
    match (options.every, options.workers) {
        (Some(Duration::ZERO), _) => Err(Fault::error("`every` must be longer than zero")),
        (_, Some(0)) => Err(Fault::error("`workers` is 0; to switch a task off, use `when`")),
        (_, Some(workers)) if workers > MOST_WORKERS => {
            Err(Fault::error(format!("`workers` is {workers}, and the limit is {MOST_WORKERS}")))
        }
        _ => Ok(()),
    }
}

impl Tasks {
    pub(super) fn launch(&mut self, engine: &Engine) {
        let run = &engine.run;
        for (id, node) in run.plan.iter().filter(|(_, node)| matches!(node.role, Role::Task)) {
            // Dropped at once for a task that is switched off.
            let finished = task_value(run, id).map(|task| task.finished.clone().drop_guard());
            let options = run.options[id].get().filter(|options| !options.off);
            let (Some(finished), Some(options), Some(code)) = (finished, options, node.step.start)
            else {
                continue;
            };
            let launched = Launched { id, workers: Tracker::default(), owner: Arc::default() };
            let worker = Arc::new(Worker {
                run: run.clone(),
                id,
                code,
                every: options.every,
                copies: options.workers.unwrap_or(1),
                owner: launched.owner.clone(),
                awaited_runs: self.awaited_runs.clone(),
                last_runs: self.last_runs.clone(),
                trouble: Default::default(),
                _finished: finished,
            });
            run.board.set(id, Status::Up);
            log!(info, field = node.path, "started");
            for _ in 0..worker.copies {
                launched.workers.spawn(&run.runtime, Label::of(id), worker.clone().live());
            }
            self.launched.push(launched);
        }
    }

    /// Whether stopping the tasks would take time. So that a "no" stays true, periodic tasks begin
    /// no more runs.
    pub(super) fn need_time(&self) -> bool {
        self.last_runs.cancel();
        self.awaited_runs.is_busy() || self.launched.iter().any(|task| task.owner.spawned.is_busy())
    }

    /// Tells each task to stop once those that follow it in the plan have had their time. Those
    /// that have not ended by the last one's turn are left running.
    pub(super) async fn stop_in_turn(&self, run: &Run, budget: &Budget) {
        run.observers.stopwatch.requests_ended();
        let plan = &run.plan;
        let task = |id| self.launched.binary_search_by_key(&id, |task| task.id).ok();
        let mut followers = vec![0_usize; plan.nodes.len()];
        let mut follows_a_task = vec![false; plan.nodes.len()];
        for (id, node) in plan.iter() {
            for &earlier in &node.follows {
                followers[earlier] += 1;
                follows_a_task[id] |= follows_a_task[earlier] || task(earlier).is_some();
            }
        }

        let mut due: Vec<_> = (0..followers.len()).filter(|id| followers[*id] == 0).collect();
        let mut told = FuturesUnordered::new();
        loop {
            let passed = match due.pop().map(|id| (id, task(id))) {
                Some((id, Some(position))) => {
                    let stop = self.launched[position].stop(run, budget, follows_a_task[id]);
                    told.push(cooperative(stop));
                    continue;
                }
                Some((id, None)) => id,
                None => match told.next().await {
                    Some(id) => id,
                    None => return,
                },
            };
            for &earlier in &plan[passed].follows {
                followers[earlier] -= 1;
                due.extend((followers[earlier] == 0).then_some(earlier));
            }
        }
    }
}

impl Launched {
    async fn stop(&self, run: &Run, budget: &Budget, others_wait: bool) -> NodeId {
        let (began, was_running) = (Instant::now(), self.workers.is_busy());
        let _timing = was_running.then(|| run.observers.stopwatch.time(Lap::StopTask, self.id));
        self.owner.stop.cancel();
        let ended = async {
            self.workers.idle().await;
            self.owner.spawned.idle().await;
        };
        if budget.for_one_task(others_wait, ended).await && was_running {
            log_step(&run.plan[self.id].path, "stopped", began.elapsed());
        }
        self.id
    }
}
