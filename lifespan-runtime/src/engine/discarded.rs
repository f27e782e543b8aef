//! Failed attempts that a retry or a recovery has replaced, each unwound by a task of its own.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::attempt::Attempt;
use super::budget::GRACE;
use super::limit::Limit;
use crate::report::{FailureKind, Problem};

/// How long the next attempt waits for the last one to end, if that is blocking its thread.
const PATIENCE: Duration = Duration::from_secs(1);

/// How many may be blocking their threads before no further attempt is made.
const MOST_BLOCKED: usize = 4;

#[derive(Default)]
pub(super) struct Discarded {
    tasks: Vec<JoinHandle<()>>,
    /// Tells them that the field's time to release is up.
    out_of_time: Option<CancellationToken>,
}

impl Discarded {
    /// Fails the next attempt if it could only add one more thread to those that hang.
    pub(super) fn check_room(&mut self) -> Result<(), Problem> {
        self.tasks.retain(|task| !task.is_finished());
        if self.tasks.len() < MOST_BLOCKED {
            return Ok(());
        }
        let why =
            format!("was not tried: {MOST_BLOCKED} earlier attempts still block their threads");
        Err(Problem::new(FailureKind::Overstayed, why))
    }

    /// Waits for the attempt's clean-ups. Its `limit` begins when it has settled.
    pub(super) async fn add(&mut self, mut attempt: Attempt, limit: Limit) {
        attempt.reporter.discarded = true;
        let out_of_time = self.out_of_time.get_or_insert_default().clone();
        let (settled, settling) = oneshot::channel::<()>();
        self.tasks.push(tokio::spawn(async move {
            attempt.settle().await;
            drop(settled);
            // A value that arrives after the run is over gets the whole limit.
            let cut = Some(out_of_time).filter(|cut| !cut.is_cancelled());
            attempt.release(&limit.anew(cut)).await;
        }));
        if timeout(PATIENCE, settling).await.is_ok() {
            self.join_newest().await;
        }
    }

    /// Returns `false` if one is still blocking its thread.
    pub(super) async fn join_within(&mut self, limit: &Limit) -> bool {
        if limit.bound(self.join()).await.is_ok() {
            return true;
        }
        self.out_of_time.iter().for_each(CancellationToken::cancel);
        timeout(3 * GRACE, self.join()).await.is_ok()
    }

    /// Cancel safe.
    pub(super) async fn join(&mut self) {
        while !self.tasks.is_empty() {
            self.join_newest().await;
        }
    }

    async fn join_newest(&mut self) {
        if let Some(task) = self.tasks.last_mut() {
            let _ = task.await;
            self.tasks.pop();
        }
    }
}
