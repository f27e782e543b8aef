//! Which fields were built from a value that has since been replaced or lost.

use crate::engine::Engine;
use crate::plan::OnChange;
use crate::report::{FieldId, Stale};
use crate::step::Overlay;

impl Engine {
    /// Whether the field has `rebuild`, and was built from a value that has been lost since.
    pub(super) fn awaits_rebuild(&self, id: FieldId) -> bool {
        self.fields.plan[id].keys.on_change == Some(OnChange::Rebuild)
            && self.changed_mention(id, &[]).is_some()
    }

    /// A mention that is no longer what the field was built from, once `staged` is published.
    pub(super) fn changed_mention(&self, id: FieldId, staged: &Overlay) -> Option<FieldId> {
        let state = self.records[id].state();
        let (built_from, only_fixed) = (state.built_from.get()?, state.only_fixed);
        drop(state);
        self.fields.changed_mention(id, &built_from, staged, only_fixed)
    }

    /// Call it after each publication. A field with `keep` is only marked. A field with `rebuild`
    /// can be outdated only by a loss, which is published without waiting for rebuilds, so its
    /// rebuild is asked for here.
    pub(super) fn note_outdated_fields(&self) {
        let reporter = &self.fields.reporter;
        for (id, field) in self.fields.plan.iter() {
            let state = self.records[id].state();
            let (built_from, only_fixed) = (state.built_from.clone(), state.only_fixed);
            drop(state);
            // A task that is running watches its own mentions.
            let Some(on_change) =
                field.keys.on_change.filter(|_| built_from.get().is_some() || !only_fixed)
            else {
                continue;
            };
            let changed = self.changed_mention(id, &[]);
            match on_change {
                OnChange::Keep => reporter.set_outdated(id, changed),
                OnChange::Rebuild => _ = reporter.set_stale(id, Stale::Outdated, changed.is_some()),
            }
            if changed.is_some() && only_fixed {
                // These cells were held only for this comparison, and must not delay the old
                // value's release.
                built_from.set(None);
            } else if changed.is_some() && on_change == OnChange::Rebuild {
                self.healing.ask_now(id);
            }
        }
    }
}
