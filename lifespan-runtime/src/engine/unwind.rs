//! Taking one node down: at its turn, late if something still holds it, or after a failed attempt.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::attempt::{Attempt, Forgiven};
use super::budget::{GRACE, Limit};
use super::field::Field;
use crate::error::Fault;
use crate::plan::Role;
use crate::settings::{RAISE_RELEASE_TIMEOUT, RAISE_STEP_TIMEOUT};
use crate::state::{Cell, InUse};
use crate::{Action, FailureKind, Status};

/// How long the next attempt waits for the last one to end, if that is blocking its thread.
const PATIENCE: Duration = Duration::from_secs(1);

/// Failed attempts, each being unwound by a task of its own.
#[derive(Default)]
pub(super) struct Discarded {
    tasks: Vec<JoinHandle<()>>,
    /// Tells them that the field's time to release is up.
    out_of_time: Option<CancellationToken>,
}

impl Field<'_> {
    /// Replaces the attempt with a fresh one, and waits for its clean-ups.
    pub(super) async fn discard(&mut self) {
        let mut attempt = std::mem::replace(&mut self.attempt, Attempt::new(self.run, self.id));
        attempt.reporter.forgiven = Some(Forgiven::Everything);
        let limit = self.unhurried_limit();
        let out_of_time = self.discarded.out_of_time.get_or_insert_default().clone();
        let needs = self.needs.clone();
        let (settled, settling) = tokio::sync::oneshot::channel::<()>();

        self.discarded.tasks.retain(|task| !task.is_finished());
        self.discarded.tasks.push(tokio::spawn(async move {
            let _needs = needs;
            attempt.settle().await;
            drop(settled);
            // A value that arrives after the run is over gets a limit of its own.
            let limit =
                if out_of_time.is_cancelled() { limit() } else { limit().cut_by(out_of_time) };
            attempt.release(&limit).await;
        }));
        if timeout(PATIENCE, settling).await.is_ok()
            && let Some(task) = self.discarded.tasks.last_mut()
        {
            let _ = task.await;
            self.discarded.tasks.pop();
        }
    }

    pub(super) async fn unwind(&mut self) {
        let turns = &self.engine.turns;
        if self.is_lone_shutdown_hook() {
            self.attempt.owes_release = turns.was_ready();
        }
        let settled = turns.release_share().bound(self.attempt.settle()).await.is_ok();
        let reclaimed = if settled { self.run.store.try_remove(self.id) } else { Err(InUse) };
        if let Ok(cell) = reclaimed {
            let limit = turns.release_share().or_sooner(self.release_timeout());
            self.release(cell, &limit).await;
            turns.down(self.node);
        } else {
            self.report_kept();
            turns.down(self.node);
            self.attempt.settle().await;
            let cell = self.run.store.remove(self.id).await;
            self.release(cell, &self.unhurried_limit()()).await;
        }
    }

    async fn release(&mut self, published: Option<Arc<dyn Cell>>, limit: &Limit) {
        self.attempt.cell = self.attempt.cell.take().or(published);
        self.attempt.release(limit).await;
        self.join_discarded(limit).await;
        self.needs = None;
        self.set(Status::Down);
    }

    async fn join_discarded(&mut self, limit: &Limit) {
        let Some(out_of_time) = &self.discarded.out_of_time else { return };
        let mut all = pin!(join_all(&mut self.discarded.tasks));
        if limit.bound(&mut all).await.is_err() {
            out_of_time.cancel();
            if timeout(3 * GRACE, all).await.is_err() {
                let fault = Fault::new(
                    FailureKind::Overstayed,
                    "an earlier attempt is still blocking its thread",
                );
                self.run.fail(Some(self.id), Action::Acquire, fault);
            }
        }
    }

    fn report_kept(&self) {
        let (action, kind, why) = if self.attempt.is_in_progress() {
            (Action::Acquire, FailureKind::Overstayed, "is still blocking its thread")
        } else if self.attempt.has_teardown(self.run.store.get(self.id).as_ref()) {
            (Action::Release, FailureKind::Kept, "was not released, because it is still in use")
        } else {
            return;
        };
        self.run.fail(Some(self.id), action, Fault::new(kind, why));
    }

    /// Such a hook has no start of its own to undo, so it belongs to the start-up as a whole.
    fn is_lone_shutdown_hook(&self) -> bool {
        let switched_on = self.run.options[self.id].get().is_some_and(|options| !options.off);
        matches!(self.node.role, Role::Hook) && self.node.step.start.is_none() && switched_on
    }

    fn release_timeout(&self) -> Option<Limit> {
        self.options.release_timeout.map(|timeout| Limit::new(timeout, RAISE_RELEASE_TIMEOUT))
    }

    /// Makes the limit for a release that is not part of the stop, when its time comes.
    fn unhurried_limit(&self) -> impl FnOnce() -> Limit + use<> {
        let (length, raise) = match self.options.release_timeout {
            Some(timeout) => (timeout, RAISE_RELEASE_TIMEOUT),
            None => (self.run.settings.step_timeout(), RAISE_STEP_TIMEOUT),
        };
        move || Limit::new(length, raise)
    }
}
