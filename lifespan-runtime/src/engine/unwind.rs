//! Taking one field down: at its turn, or late if something still holds it.

use std::cmp::Reverse;
use std::sync::Arc;

use futures_util::future::select_all;

use super::Engine;
use super::life::Life;
use super::limit::Limit;
use crate::report::{Action, FailureKind, FieldId, Problem, Status};
use crate::step::{Cell, Deps};

/// A field whose turn has passed while it was still in use.
pub(super) struct Kept<'e> {
    life: Life<'e>,
    /// Keeps the fields that it depends on from being released before it.
    _needs: Deps,
}

impl Engine {
    /// A hook without `on_startup` has no start of its own to undo. Its `on_drain` and `on_shutdown`
    /// run only if all came up.
    pub(super) fn skips_hook(&self, id: FieldId) -> bool {
        self.fields.is_lone_shutdown_hook(id)
            && (!self.turns.was_ready() || self.is_in_an_absent_mount(id))
    }
}

impl<'e> Life<'e> {
    pub(super) async fn unwind(mut self) -> Option<Box<Kept<'e>>> {
        let (turns, field) = (&self.engine.turns, self.field);
        if self.engine.skips_hook(self.id) {
            self.attempt.owes_release = false;
        }
        while let Some(successor) = self.record.take_successor() {
            self.take_over(successor);
        }
        // Let go of the record's hold on the mentions, so that they can be released. If a value was
        // built from them, its attempt holds them too.
        self.record.state().built_from = Default::default();
        let is_down = self.release_in_turn().await;
        let kept = (!is_down)
            .then(|| Box::new(Kept { _needs: self.fields.needs_when_kept(self.id), life: self }));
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
        let limit =
            turns.release_share(self.id).or_sooner(Limit::release_timeout(self.fields, self.id));
        let (current, discarded) = (self.fields.store.try_remove(self.id), &self.record.discarded);
        let is_in_use = current.is_err();
        let is_owed =
            is_in_use && self.attempt.has_teardown(self.fields.store.get(self.id).as_ref());
        if let Ok(cell) = current {
            self.release(cell, &limit).await;
        }
        let joined = discarded.join_within(&limit).await;
        if is_owed || discarded.awaiting_release() > 0 {
            let which = if is_owed { "" } else { "an old value " };
            let why = format!("{which}was not released, because it is still in use");
            self.fail(Action::Release, FailureKind::Kept, &why);
        }
        if !joined {
            let why = "an earlier attempt is still blocking its thread";
            self.fail(Action::Acquire, FailureKind::Overstayed, why);
        }
        joined && !is_in_use && !discarded.any_is_held()
    }

    /// Cancel safe, since nothing waits once the cell is out of the store.
    async fn until_free(&mut self) -> Option<Arc<dyn Cell>> {
        self.attempt.settle().await;
        self.record.discarded.join(true).await;
        self.fields.store.remove(self.id).await
    }

    async fn release(&mut self, published: Option<Arc<dyn Cell>>, limit: &Limit) {
        self.attempt.cell = self.attempt.cell.take().or(published);
        self.attempt.release(limit).await;
        self.set(Status::Down);
    }

    fn fail(&self, action: Action, kind: FailureKind, why: &str) {
        self.fields.reporter.fail(Some(self.id), action, Problem::new(kind, why));
    }
}

/// Releases each kept field once its holders let go. Fields that come free together are still
/// released in reverse order.
pub(super) async fn release_late(mut kept: Vec<Kept<'_>>) {
    kept.sort_unstable_by_key(|kept| Reverse(kept.life.id));
    while !kept.is_empty() {
        let waits = kept.iter_mut().map(|kept| Box::pin(kept.life.until_free()));
        let (cell, position, _) = select_all(waits).await;
        // Old values are released by `Discarded`, in tasks of their own. If a later field has such
        // a release in progress, put the cell back and wait: that release may free other fields,
        // which must go before this one.
        let mut later = kept[..position].iter();
        if let Some(ended) = later.find_map(|it| it.life.record.discarded.release_in_progress()) {
            let Life { fields, id, .. } = kept[position].life;
            cell.into_iter().for_each(|cell| fields.store.put(id, cell));
            ended.cancelled().await;
            continue;
        }
        let mut free = kept.remove(position);
        let limit = Limit::of_a_release(free.life.fields, free.life.id);
        free.life.release(cell, &limit).await;
    }
}
