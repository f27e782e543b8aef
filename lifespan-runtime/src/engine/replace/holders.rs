//! Who keeps an old value from being released.

use tokio::time::sleep;

use crate::base::time::SLOW;
use crate::engine::Engine;
use crate::plan::Role;
use crate::report::{Action, FailureKind, FieldId, Problem};

/// How many old values of one field may await their release. Each may be a whole pool.
const MOST_OLD_VALUES: usize = 16;

impl Engine {
    /// Fails a replacement that would leave one old value too many.
    pub(super) fn check_old_values(&self, id: FieldId) -> Result<(), Problem> {
        if self.records[id].discarded.awaiting_release() < MOST_OLD_VALUES {
            return Ok(());
        }
        let why = format!(
            "{MOST_OLD_VALUES} old values await their release, held by {}",
            self.holders(id)
        );
        Err(Problem::new(FailureKind::Overstayed, why))
    }

    /// It never returns, and has a timer only while some old value waits.
    pub(super) async fn name_slow_holders(&self) {
        let (fields, replaceable) = (&self.fields, &self.fields.plan.replaceable);
        let mut seen = 0;
        loop {
            // Go on looking while an old value is unreported. It is discarded a moment after the
            // publication, so it may not be overdue yet after one sleep.
            if !replaceable.iter().any(|id| self.records[*id].discarded.any_unreported()) {
                fields.store.replaced(replaceable, seen).await;
            }
            seen = fields.store.generation().number;
            sleep(SLOW).await;
            for &id in
                replaceable.iter().filter(|id| self.records[**id].discarded.newly_overdue(SLOW))
            {
                let why = format!("an old value is still held by {}", self.holders(id));
                let problem = Problem::new(FailureKind::Overstayed, why);
                fields.reporter.setback(id, Action::Hold, problem, "its release waits");
            }
        }
    }

    fn holders(&self, id: FieldId) -> String {
        let (plan, store) = (&self.fields.plan, &self.fields.store);
        // By field, whether a handle to it can reach the one in question.
        let mut reaches = vec![false; plan.fields.len()];
        let mut names = Vec::new();
        for (other, field) in plan.iter().skip(id) {
            let position = field.mentions.iter().position(|mention| *mention == id);
            reaches[other] = other == id || field.mentions.iter().any(|mention| reaches[*mention]);
            let built_from = self.records[other].state().built_from.get();
            let is_current =
                |cell| store.get(id).is_some_and(|it| std::sync::Arc::ptr_eq(&it, cell));
            let has_an_old_one =
                built_from.as_ref().zip(position).is_some_and(|(deps, position)| {
                    !matches!(field.role, Role::State { .. })
                        && deps.cells[position].as_ref().is_some_and(|cell| !is_current(cell))
                });
            if has_an_old_one {
                names.push(format!("`{}`, which was built from one", field.path));
            } else if position.is_some() && matches!(field.role, Role::Task) {
                names.push(format!("perhaps the task `{}`", field.path));
            }
        }
        let access = &self.access;
        let labels =
            [&access.holds, &*access.requests.spawned, &access.leases].map(|it| it.labels());
        let since = store.since(id);
        for label in labels.into_iter().flatten() {
            let Some(field) = label.field.filter(|it| reaches[*it] && label.generation < since)
            else {
                continue;
            };
            let name = match label.site {
                Some(site) => format!("the handle from {site}"),
                None => format!("a handle to `{}`", plan[field].path),
            };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if names.is_empty() { "a request".to_owned() } else { names.join("; ") }
    }
}
