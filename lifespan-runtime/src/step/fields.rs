//! The fields of one run: their plan, their code, their settings and their values.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tracing::Span;

use super::{Cell, Deps, Options, Overlay, Retry, Steps, Store, StoreGuard};
use crate::base::sync::Mutex;
use crate::plan::{Field, Plan, Role};
use crate::report::{Action, FieldId, Reporter};

pub(crate) struct Fields {
    pub(crate) plan: Arc<Plan>,
    /// Indexed by field, as are `options` and `revised_options`.
    pub(crate) steps: Vec<Steps>,
    /// Set at the field's turn, unless it is overridden or in a struct that is switched off.
    pub(crate) options: Box<[OnceLock<Options>]>,
    /// What stands in for `options` once a field has been rebuilt.
    revised_options: Box<[Mutex<Option<Box<Options>>>]>,
    pub(crate) step_timeout: Duration,
    pub(crate) store: Arc<Store>,
    pub(crate) reporter: Arc<Reporter>,
}

impl Fields {
    pub(crate) fn new(
        plan: Arc<Plan>,
        steps: Vec<Steps>,
        step_timeout: Duration,
        reporter: Arc<Reporter>,
    ) -> Arc<Self> {
        let options = plan.iter().map(|_| OnceLock::new()).collect();
        let store = Arc::new(Store::new(plan.clone()));
        let revised_options = plan.iter().map(|_| Mutex::default()).collect();
        Arc::new(Self { plan, steps, options, revised_options, step_timeout, store, reporter })
    }

    /// The options of the field's current value, or the defaults until they have been evaluated.
    pub(crate) fn options(&self, field: FieldId) -> Options {
        let revised = self.revised_options[field].lock().as_deref().cloned();
        revised.or_else(|| self.options[field].get().cloned()).unwrap_or_default()
    }

    pub(crate) fn revise_options(&self, field: FieldId, options: Option<Options>) {
        if let Some(options) = options {
            *self.revised_options[field].lock() = Some(Box::new(options));
        }
    }

    /// The field's `retry`, or else that of the nearest mount around it which has one.
    pub(crate) fn retry(&self, field: FieldId) -> Retry {
        let mount = |id: &FieldId| self.plan.scopes[self.plan[*id].scope].mount;
        // What a field takes is gone after one attempt.
        let first = self.plan[field].takes.is_empty().then_some(field);
        std::iter::successors(first, mount)
            .find_map(|id| self.options(id).retry)
            .unwrap_or_default()
    }

    /// The cells that a field's code mentions: the current ones, or those of `overlay`.
    pub(crate) fn mentions(&self, field: FieldId, overlay: &Overlay) -> Deps {
        self.mentions_where(field, overlay, |_| true)
    }

    /// Like [`Self::mentions`], but without the fields that a later field takes. Holding their
    /// cells would keep the taker waiting.
    pub(crate) fn lasting_mentions(&self, field: FieldId, overlay: &Overlay) -> Deps {
        self.mentions_where(field, overlay, |mention| !self.plan[mention].taken)
    }

    /// Only what the keys that are evaluated once mention.
    pub(crate) fn fixed_mentions(&self, field: FieldId) -> Deps {
        let is_fixed =
            |mention| self.plan[field].fixed.contains(&mention) && !self.plan[mention].taken;
        self.mentions_where(field, &[], is_fixed)
    }

    fn mentions_where(
        &self,
        id: FieldId,
        overlay: &Overlay,
        is_wanted: impl Fn(FieldId) -> bool,
    ) -> Deps {
        let field = &self.plan[id];
        let mut cells = self.store.get_all(&field.mentions, overlay);
        for (cell, &mention) in cells.iter_mut().zip(&field.mentions) {
            // The empty cell of an absent field is later linked to the value that arrives
            // (`Cell::lead_to`). Whoever holds it would delay that value's release, so only the
            // struct does.
            let will_lead_on =
                self.plan[mention].degrades() && !matches!(field.role, Role::State { .. });
            cell.take_if(|cell| !is_wanted(mention) || (will_lead_on && cell.is_empty()));
        }
        Deps::new(id, cells, StoreGuard::new(&self.store))
    }

    /// The cells of all that the field depends on. None of them is released while this is held.
    pub(crate) fn needs(&self, field: FieldId) -> Deps {
        self.needs_with(field, &[])
    }

    /// Like [`Self::needs`], for a field that is still in use after its turn to be released. It
    /// leaves out replaceable mentions, because the field's value already holds the old cells that
    /// it was built from. A hook has no value, and its `on_shutdown` needs the current ones.
    pub(crate) fn needs_when_kept(&self, id: FieldId) -> Deps {
        let (field, mut needs) = (&self.plan[id], self.needs(id));
        for (cell, need) in needs.cells.iter_mut().zip(&field.needs) {
            let is_replaceable = self.plan[*need].replaceable && field.mentions.contains(need);
            cell.take_if(|_| is_replaceable && !matches!(field.role, Role::Hook));
        }
        needs
    }

    pub(crate) fn needs_with(&self, field: FieldId, overlay: &Overlay) -> Deps {
        let cells = self.store.get_all(&self.plan[field].needs, overlay);
        Deps::new(field, cells, StoreGuard::new(&self.store))
    }

    pub(crate) fn mentions_replaceable(&self, field: FieldId) -> bool {
        self.plan[field].mentions.iter().any(|mention| self.plan[*mention].replaceable)
    }

    /// The first mention that differs from its cell in `old`, in a part that the field uses.
    pub(crate) fn changed_mention(
        &self,
        id: FieldId,
        old: &Deps,
        overlay: &Overlay,
        only_fixed: bool,
    ) -> Option<FieldId> {
        let (field, new) = (&self.plan[id], self.lasting_mentions(id, overlay));
        let has_changed = |&(position, &mention): &(usize, &FieldId)| {
            let Field { replaceable, keys, .. } = self.plan[mention];
            if !replaceable
                || old.has_the_cell_of(&new, position)
                || (only_fixed && !field.fixed.contains(&mention))
            {
                return false;
            }
            // A value that has been healed is a change, however alike it looks.
            let is_comparable = keys.plain && keys.on_error.is_none();
            let same_parts = || {
                self.steps[id].same_parts.is_some_and(|same| compare(|| same(old, &new, position)))
            };
            let same_whole = || {
                self.are_equal(mention, old.cells[position].clone(), new.cells[position].clone())
            };
            !(is_comparable && (same_parts() || same_whole()))
        };
        field.mentions.iter().enumerate().find(has_changed).map(|(_, mention)| *mention)
    }

    /// Whether the field is plain data, and two of its values are equal.
    pub(crate) fn are_equal(
        &self,
        field: FieldId,
        old: Option<Arc<dyn Cell>>,
        new: Option<Arc<dyn Cell>>,
    ) -> bool {
        let alone = |cell| Deps::new(field, vec![cell], StoreGuard::new(&self.store));
        self.steps[field].equal.is_some_and(|equal| compare(|| equal(&alone(old), &alone(new))))
    }

    pub(crate) fn is_lone_shutdown_hook(&self, field: FieldId) -> bool {
        matches!(self.plan[field].role, Role::Hook) && self.steps[field].start.is_none()
    }

    /// The span around a step. Each run of a task is a trace of its own.
    pub(crate) fn span(&self, field: FieldId, action: Action) -> Span {
        let field = &self.plan[field].path;
        match action {
            Action::Run => tracing::info_span!(target: "lifespan", "task", field),
            // Probes and claims come often, and each would begin a trace.
            Action::Check | Action::Claim => {
                tracing::debug_span!(target: "lifespan", "step", field, %action)
            }
            _ => tracing::info_span!(target: "lifespan", "step", field, %action),
        }
    }
}

/// Calls a user's `PartialEq`. One that panics says that the values differ.
fn compare(same: impl FnOnce() -> bool) -> bool {
    catch_unwind(AssertUnwindSafe(same)).unwrap_or(false)
}
