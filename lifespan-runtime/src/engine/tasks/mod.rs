//! `#[task]` fields: launched together once everything is up, and stopped in reverse.

mod periodic;
mod schedule;
mod timetable;
mod trouble;
mod worker;

use std::sync::Arc;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::trouble::Trouble;
use self::worker::{Worker, task_value};
use super::Engine;
use super::budget::Budget;
use crate::base::sync::cooperative;
use crate::base::tracker::{Label, Tracker};
use crate::plan::Role;
use crate::report::{Event, FieldId, Problem, Status};
use crate::state::Owner;
use crate::step::{Fields, Options};

const MOST_WORKERS: usize = 65_536;

/// A store may forget a claim after a day, so no replica must ask for it much later than another.
const MOST_CLAIMED_JITTER: Duration = Duration::from_secs(12 * 60 * 60);

#[derive(Default)]
pub(crate) struct Tasks {
    /// In declaration order.
    pub(super) launched: Vec<Launched>,
    /// The runs in progress that the stop would wait for.
    awaited_runs: Arc<Tracker>,
    /// Cancelled by [`Self::end_schedules`].
    last_runs: CancellationToken,
}

pub(super) struct Launched {
    pub(super) id: FieldId,
    pub(super) workers: Tracker,
    pub(super) owner: Arc<Owner>,
    /// Set when it is told to stop.
    was_running: OnceLock<bool>,
}

/// Refuses the intervals and counts that no timer or task could go by.
pub(super) fn validate(options: &Options, is_claimed: bool) -> Result<(), Problem> {
    if is_claimed && options.every.is_some_and(|every| every.subsec_nanos() % 1_000_000 != 0) {
        return Err(Problem::error("beside `claim`, `every` must be whole milliseconds"));
    }
    if is_claimed && options.jitter > Some(MOST_CLAIMED_JITTER) {
        return Err(Problem::error("beside `claim`, `jitter` can be 12 hours at most"));
    }
    if options.reload_every == Some(Duration::ZERO) {
        return Err(Problem::error("`reload_every` must be longer than zero"));
    }
    match (options.every, options.workers) {
        (Some(Duration::ZERO), _) => Err(Problem::error("`every` must be longer than zero")),
        (_, Some(0)) => Err(Problem::error("`workers` is 0; to switch a task off, use `when`")),
        (_, Some(workers)) if workers > MOST_WORKERS => {
            Err(Problem::error(format!("`workers` is {workers}, and the limit is {MOST_WORKERS}")))
        }
        _ => Ok(()),
    }
}

impl Tasks {
    /// Launches those that are not running yet, unless they are in a mount that is absent.
    pub(super) fn launch(&mut self, engine: &Engine) {
        let Engine { access, fields, .. } = engine;
        for (id, _) in fields.plan.iter().filter(|(_, field)| matches!(field.role, Role::Task)) {
            let Err(position) = self.launched.binary_search_by_key(&id, |task| task.id) else {
                continue;
            };
            if engine.is_in_an_absent_mount(id) {
                continue;
            }
            // Dropped at once for a task that is switched off.
            let finished = task_value(fields, id).map(|task| task.finished.clone().drop_guard());
            let options = fields.options[id].get().filter(|options| !options.off);
            let (Some(finished), Some(options), Some(code)) =
                (finished, options, fields.steps[id].start)
            else {
                continue;
            };
            let (workers, owner, was_running) = Default::default();
            let launched = Launched { id, workers, owner, was_running };
            let copies = options.workers.unwrap_or(1);
            let is_frequent = options.every.is_some_and(|every| every < Duration::from_secs(1));
            let worker = Arc::new(Worker {
                access: access.clone(),
                id,
                code,
                options: options.clone(),
                clock: engine.clock.clone(),
                owner: launched.owner.clone(),
                awaited_runs: self.awaited_runs.clone(),
                last_runs: self.last_runs.clone(),
                trouble: Trouble::new(fields.reporter.clone(), id, copies > 1 || is_frequent),
                _finished: finished,
            });
            fields.reporter.set_status(id, Status::Up);
            for _ in 0..copies {
                launched.workers.spawn(&access.runtime, Label::of(id), worker.clone().live());
            }
            self.launched.insert(position, launched);
        }
    }

    /// No further run of a periodic task begins.
    pub(super) fn end_schedules(&self) {
        self.last_runs.cancel();
    }

    /// Whether stopping the tasks would take time.
    pub(super) fn need_time(&self) -> bool {
        self.awaited_runs.is_busy() || self.launched.iter().any(|task| task.owner.spawned.is_busy())
    }

    /// Tells the tasks with `stop_early`. They are awaited at their turn, like the others.
    pub(super) fn tell_early(&self, fields: &Fields) {
        let early = self.launched.iter().filter(|task| fields.plan[task.id].keys.stops_early);
        early.for_each(|task| _ = task.tell());
    }

    /// Tells each task to stop once those that follow it in the plan have had their time. Those
    /// that have not ended by the last one's turn are left running.
    pub(super) async fn stop_in_turn(&self, fields: &Fields, budget: &Budget) {
        let plan = &fields.plan;
        let task = |id| self.launched.binary_search_by_key(&id, |task| task.id).ok();
        let mut followers = vec![0_usize; plan.fields.len()];
        let mut follows_a_task = vec![false; plan.fields.len()];
        for (id, field) in plan.iter() {
            for &earlier in &field.follows {
                followers[earlier] += 1;
                follows_a_task[id] |= follows_a_task[earlier] || task(earlier).is_some();
            }
        }

        let mut due: Vec<_> = (0..followers.len()).filter(|id| followers[*id] == 0).collect();
        let mut told = FuturesUnordered::new();
        loop {
            let passed = match due.pop().map(|id| (id, task(id))) {
                Some((id, Some(position))) => {
                    let stop = self.launched[position].stop(fields, budget, follows_a_task[id]);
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
    /// Gives whether it was still running when it was first told.
    fn tell(&self) -> bool {
        let was_running = *self.was_running.get_or_init(|| self.workers.is_busy());
        self.owner.stop.cancel();
        was_running
    }

    async fn stop(&self, fields: &Fields, budget: &Budget, others_wait: bool) -> FieldId {
        let (began, was_running) = (Instant::now(), self.tell());
        let ended = async {
            self.workers.idle().await;
            self.owner.spawned.idle().await;
        };
        let ended = budget.for_one_task(others_wait, ended).await;
        if was_running {
            let (field, took) = (fields.reporter.path(self.id), began.elapsed());
            fields.reporter.emit(Event::TaskStopped { field, took, ended });
        }
        self.id
    }
}
