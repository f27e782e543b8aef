//! Taking one node down: at its turn, or late if something still holds it.

use std::cmp::Reverse;
use std::sync::Arc;

use futures_util::future::select_all;

use super::budget::Limit;
use super::field::Field;
use crate::error::Fault;
use crate::journal::log;
use crate::settings::RAISE_RELEASE_TIMEOUT;
use crate::state::{Cell, Deps};
use crate::timeline::{Lap, Timing};
use crate::{Action, FailureKind, Status};

/// A node whose turn has passed while it was still in use.
pub(super) struct Kept<'e> {
    field: Field<'e>,
    /// So what it depends on is kept too.
    _needs: Deps,
    _unfinished: Option<Timing<'e>>,
}

impl<'e> Field<'e> {
    pub(super) async fn unwind(mut self) -> Option<Box<Kept<'e>>> {
        let (turns, node) = (&self.engine.turns, self.node);
        let timing = self.run.observers.stopwatch.time(Lap::Release, self.id);
        // It has no start of its own to undo, so it belongs to the start-up as a whole.
        if node.is_lone_shutdown_hook() && !turns.was_ready() {
            self.attempt.owes_release = false;
        }
        let is_down = self.release_in_turn().await;
        let kept = (!is_down).then(|| {
            Box::new(Kept { _needs: self.run.needs(self.id), _unfinished: timing, field: self })
        });
        turns.down(node);
        kept
    }

    /// Returns whether nothing is left of the node.
    async fn release_in_turn(&mut self) -> bool {
        let turns = &self.engine.turns;
        let _ = turns.release_share(self.id).bound(self.attempt.settle()).await;
        if let Some(action) = self.attempt.in_progress() {
            self.fail(action, FailureKind::Overstayed, "is still blocking its thread");
            return false;
        }
        let Ok(cell) = self.run.store.try_remove(self.id) else {
            if self.attempt.has_teardown(self.run.store.get(self.id).as_ref()) {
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
        self.run.store.remove(self.id).await
    }

    async fn release(&mut self, published: Option<Arc<dyn Cell>>, limit: &Limit) {
        self.attempt.cell = self.attempt.cell.take().or(published);
        self.attempt.release(limit).await;
        if self.set(Status::Down) == Status::Starting {
            log!(warn, field = self.node.path, "abandoned by the stop");
        }
    }

    fn fail(&self, action: Action, kind: FailureKind, why: &'static str) {
        self.run.fail(Some(self.id), action, Fault::new(kind, why));
    }

    fn release_timeout(&self) -> Option<Limit> {
        self.options.release_timeout.map(|timeout| Limit::new(timeout, RAISE_RELEASE_TIMEOUT))
    }

    /// The limit for a release that is not part of the stop.
    pub(super) fn unhurried_limit(&self) -> Limit {
        self.release_timeout().unwrap_or_else(|| self.step_limit())
    }
}

/// Releases each when its holder lets go. Those that are free together still go in reverse.
pub(super) async fn release_late(mut kept: Vec<Kept<'_>>) {
    kept.sort_unstable_by_key(|kept| Reverse(kept.field.id));
    while !kept.is_empty() {
        let waits = kept.iter_mut().map(|kept| Box::pin(kept.field.until_free()));
        let (cell, position, _) = select_all(waits).await;
        let mut free = kept.remove(position);
        let limit = free.field.unhurried_limit();
        free.field.release(cell, &limit).await;
    }
}
