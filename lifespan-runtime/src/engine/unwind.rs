//! Taking one field down: at its turn, or late if something still holds it.

use std::cmp::Reverse;
use std::sync::Arc;

use futures_util::future::select_all;

use super::life::Life;
use super::limit::Limit;
use crate::base::time::RAISE_RELEASE_TIMEOUT;
use crate::report::{Action, FailureKind, Problem, Status};
use crate::step::{Cell, Deps};

/// A field whose turn has passed while it was still in use.
pub(super) struct Kept<'e> {
    life: Life<'e>,
    /// Keeps the fields that it depends on from being released before it.
    _needs: Deps,
}

impl<'e> Life<'e> {
    pub(super) async fn unwind(mut self) -> Option<Box<Kept<'e>>> {
        let (turns, field) = (&self.engine.turns, self.field);
        // A hook without `on_startup` has no start of its own to undo. It runs only if all came up.
        if self.fields.is_lone_shutdown_hook(self.id) && !turns.was_ready() {
            self.attempt.owes_release = false;
        }
        let is_down = self.release_in_turn().await;
        let kept =
            (!is_down).then(|| Box::new(Kept { _needs: self.fields.needs(self.id), life: self }));
        turns.down(field);
        kept
    }

    /// Returns whether nothing is left of the field.
    async fn release_in_turn(&mut self) -> bool {
        let turns = &self.engine.turns;
        let _ = turns.release_share(self.id).bound(self.attempt.settle()).await;
        if let Some(action) = self.attempt.in_progress() {
            self.fail(action, FailureKind::Overstayed, "is still blocking its thread");
            return false;
        }
        let Ok(cell) = self.fields.store.try_remove(self.id) else {
            if self.attempt.has_teardown(self.fields.store.get(self.id).as_ref()) {
                let why = "was not released, because it is still in use";
                self.fail(Action::Release, FailureKind::Kept, why);
            }
            return false;
        };
        let limit = turns.release_share(self.id).or_sooner(self.release_timeout());
        self.release(cell, &limit).await;
        let joined = self.discarded.join_within(&limit).await;
        if !joined {
            let why = "an earlier attempt is still blocking its thread";
            self.fail(Action::Acquire, FailureKind::Overstayed, why);
        }
        joined
    }

    /// Cancel safe, since nothing waits once the cell is out of the store.
    async fn until_free(&mut self) -> Option<Arc<dyn Cell>> {
        self.attempt.settle().await;
        self.discarded.join().await;
        self.fields.store.remove(self.id).await
    }

    async fn release(&mut self, published: Option<Arc<dyn Cell>>, limit: &Limit) {
        self.attempt.cell = self.attempt.cell.take().or(published);
        self.attempt.release(limit).await;
        self.set(Status::Down);
    }

    fn fail(&self, action: Action, kind: FailureKind, why: &'static str) {
        self.fields.reporter.fail(Some(self.id), action, Problem::new(kind, why));
    }

    fn release_timeout(&self) -> Option<Limit> {
        self.options.release_timeout.map(|timeout| Limit::new(timeout, RAISE_RELEASE_TIMEOUT))
    }

    /// The limit for a release that is not part of the stop.
    pub(super) fn unhurried_limit(&self) -> Limit {
        self.release_timeout().unwrap_or_else(|| Limit::of_a_step(self.fields))
    }
}

/// Releases each when its holder lets go. Those that are free together still go in reverse.
pub(super) async fn release_late(mut kept: Vec<Kept<'_>>) {
    kept.sort_unstable_by_key(|kept| Reverse(kept.life.id));
    while !kept.is_empty() {
        let waits = kept.iter_mut().map(|kept| Box::pin(kept.life.until_free()));
        let (cell, position, _) = select_all(waits).await;
        let mut free = kept.remove(position);
        let limit = free.life.unhurried_limit();
        free.life.release(cell, &limit).await;
    }
}
