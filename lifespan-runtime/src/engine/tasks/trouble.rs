//! How a task's copies show in its health and in the log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use tokio::time::Instant;

use crate::base::sync::Mutex;
use crate::base::time::SLOW;
use crate::report::{Action, FieldId, Problem, Reporter, Status};

/// How many different problems of one task are told apart at a time.
const MOST_TEXTS: usize = 16;

/// Dropped with the last copy, which ends the task.
pub(super) struct Trouble {
    reporter: Arc<Reporter>,
    id: FieldId,
    /// It has many copies or a short interval, so one fault can repeat many times a second.
    may_flood: bool,
    /// How many copies wait to restart, are overdue, or have failed or missed their last run.
    unwell: Mutex<usize>,
    /// By text. `None` stands for all that are past `MOST_TEXTS`.
    recent: Mutex<BTreeMap<Option<String>, Repeats>>,
}

struct Repeats {
    logged_at: Instant,
    unlogged: usize,
}

impl Trouble {
    pub(super) fn new(reporter: Arc<Reporter>, id: FieldId, may_flood: bool) -> Self {
        Self { reporter, id, may_flood, unwell: Mutex::default(), recent: Mutex::default() }
    }

    /// Shows the task as degraded for as long as any copy holds one of these.
    pub(super) fn unwell(&self) -> Unwell<'_> {
        let mut unwell = self.unwell.lock();
        *unwell += 1;
        self.reporter.set_status(self.id, Status::Degraded);
        Unwell(self)
    }

    pub(super) fn next_run(&self, at: SystemTime) {
        self.reporter.set_next_run(self.id, Some(at));
    }

    pub(super) fn log(&self, action: Action, problem: Problem, next: &str) {
        if let Some(problem) = self.unless_repeated(problem) {
            self.reporter.setback(self.id, action, problem, next);
        }
    }

    /// One problem every few seconds stands for all with the same text, and has their count.
    pub(super) fn unless_repeated(&self, mut problem: Problem) -> Option<Problem> {
        if !self.may_flood {
            return Some(problem);
        }
        let (text, mut recent) = (Some(problem.to_string()), self.recent.lock());
        recent.retain(|_, it| it.unlogged > 0 || it.logged_at.elapsed() < SLOW);
        let text =
            if recent.len() < MOST_TEXTS || recent.contains_key(&text) { text } else { None };
        if let Some(repeats) = recent.get_mut(&text).filter(|it| it.logged_at.elapsed() < SLOW) {
            repeats.unlogged += 1;
            return None;
        }
        let earlier = recent.insert(text, Repeats { logged_at: Instant::now(), unlogged: 0 });
        problem.count += earlier.map_or(0, |earlier| earlier.unlogged);
        Some(problem)
    }
}

impl Drop for Trouble {
    fn drop(&mut self) {
        self.reporter.set_next_run(self.id, None);
        self.reporter.set_status(self.id, Status::Down);
        let unlogged: usize = self.recent.lock().values().map(|it| it.unlogged).sum();
        if unlogged > 0 {
            let problem = Problem::error(format!("{unlogged} more failures of its runs"));
            self.reporter.setback(self.id, Action::Run, problem, "it has ended");
        }
    }
}

pub(super) struct Unwell<'t>(&'t Trouble);

impl Drop for Unwell<'_> {
    fn drop(&mut self) {
        let mut unwell = self.0.unwell.lock();
        *unwell -= 1;
        if *unwell == 0 {
            self.0.reporter.set_status(self.0.id, Status::Up);
        }
    }
}
