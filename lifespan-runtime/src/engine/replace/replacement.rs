//! All or nothing: new values are acquired beside the old ones, and then published at once.

use std::sync::Arc;

use crate::engine::Engine;
use crate::engine::attempt::{Attempt, BuiltFrom, Failed};
use crate::engine::record::{Successor, ValueHealth};
use crate::engine::retry::{Acquired, Acquisition};
use crate::plan::{OnChange, Role};
use crate::report::{Action, Event, Failure, FieldId, Status};
use crate::state::Reloaded;
use crate::step::{Cell, Options};

/// The field whose failed acquire has cancelled the replacement, and that failure, which has
/// already been reported.
pub(super) type Vetoed = (FieldId, Failure);

/// Whatever it has not published when it is dropped is released.
pub(super) struct Replacement<'e> {
    engine: &'e Engine,
    /// By field, the cell that is to be published.
    staged: Vec<Option<Arc<dyn Cell>>>,
    /// In the order in which they began. Each has a cell in `staged`, unless it is in progress.
    attempts: Vec<Attempt>,
    /// For fields that came out equal: the old value stays, as if it were built from these.
    rebuilt_alike: Vec<(FieldId, BuiltFrom, Option<Options>)>,
}

/// Why a field is acquired again.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Reload,
    /// One attempt only. Waiting here between retries would keep other replacements waiting.
    Healing,
}

impl<'e> Replacement<'e> {
    pub(super) fn new(engine: &'e Engine) -> Self {
        let staged = vec![None; engine.fields.plan.fields.len()];
        Self { engine, staged, attempts: Vec::new(), rebuilt_alike: Vec::new() }
    }

    pub(super) async fn reload(self, fields: &[FieldId]) -> Result<Reloaded, Vetoed> {
        self.run(fields, Occasion::Reload, "nothing was reloaded").await
    }

    pub(super) async fn heal(self, field: FieldId) -> Result<Reloaded, Vetoed> {
        let reporter = &self.engine.fields.reporter;
        let next = format!("`{}` is still {}", reporter.path(field), reporter.shown_status(field));
        self.run(&[field], Occasion::Healing, &next).await
    }

    /// Publishes the loss of a value at once, even while another replacement is in progress.
    pub(super) fn withdraw(mut self, id: FieldId) {
        let degrades = self.engine.fields.plan[id].degrades();
        if degrades {
            self.stage_absence(id);
        }
        self.publish((!degrades).then_some(id));
    }

    async fn run(
        mut self,
        asked: &[FieldId],
        occasion: Occasion,
        next: &str,
    ) -> Result<Reloaded, Vetoed> {
        let staged = self.stage_all(asked, occasion).await;
        let Err((id, (action, problem))) = staged.and_then(|()| self.check_helpers()) else {
            return Ok(self.publish(None));
        };
        let reporter = &self.engine.fields.reporter;
        let problem = problem.retried_if(occasion == Occasion::Healing);
        let failure = reporter.failure(Some(id), action, problem);
        reporter.emit(Event::Setback { failure: &failure, next });
        self.unwind().await;
        Err((id, failure))
    }

    async fn stage_all(
        &mut self,
        asked: &[FieldId],
        occasion: Occasion,
    ) -> Result<(), (FieldId, Failed)> {
        let Engine { fields, records, .. } = self.engine;
        for &id in fields.plan.replaceable.iter().filter(|id| records[**id].state().may_be_replaced)
        {
            let field = &fields.plan[id];
            let staged = if matches!(field.role, Role::State { .. }) {
                if asked.contains(&id) {
                    self.assemble(id)
                } else {
                    self.stage_struct(id)
                }
                Ok(())
            } else if asked.contains(&id) {
                self.stage(id, occasion).await
            } else if self.must_follow(id) {
                self.stage(id, Occasion::Reload).await
            } else {
                Ok(())
            };
            staged.map_err(|failed| (id, failed))?;
        }
        Ok(())
    }

    /// A new value may die while later ones are acquired, and must not replace one that works. One
    /// under `degrade` vetoes nothing: it is published, and withdrawn at once.
    fn check_helpers(&mut self) -> Result<(), (FieldId, Failed)> {
        let mut required = self.attempts.iter_mut().filter(|it| !it.reporter.field().degrades());
        required.try_for_each(|it| it.check_helpers().map_err(|failed| (it.reporter.id, failed)))
    }

    /// Whether the field is to be rebuilt because of a value that is staged.
    fn must_follow(&self, id: FieldId) -> bool {
        let field = &self.engine.fields.plan[id];
        // A field that is absent was built from nothing, and may come up with the new values.
        let is_absent = || self.engine.records[id].state().built_from.get().is_none();
        field.keys.on_change == Some(OnChange::Rebuild)
            && field.mentions.iter().any(|mention| self.staged[*mention].is_some())
            && (is_absent() || self.engine.changed_mention(id, &self.staged).is_some())
    }

    async fn stage(&mut self, id: FieldId, occasion: Occasion) -> Result<(), Failed> {
        let (engine, fields) = (self.engine, &self.engine.fields);
        engine.check_old_values(id).map_err(|problem| (Action::Acquire, problem))?;
        let fault = fields.steps[id].fault_in_reload;
        let code = fault.or(fields.steps[id].start).expect("a resource has an acquire");
        self.attempts.push(Attempt::new(fields, id));
        let attempt = self.attempts.last_mut().expect("it was just pushed");
        let revised = attempt.revise_options(&self.staged).await;
        let mut acquisition = Acquisition { engine, attempt, code, staged: &self.staged };
        let acquired = match (revised, occasion) {
            (Err(failed), _) => Acquired::No(failed),
            (Ok(()), Occasion::Reload) if fault.is_none() => acquisition.with_retries().await,
            (Ok(()), _) => acquisition.try_once().await.map_or_else(Acquired::No, Acquired::Yes),
        };
        // When healing fails, a `degrade` field keeps a value that only fails its checks. It
        // becomes absent if its value was built from a lost one, or if this is a reload.
        let must_go = || occasion == Occasion::Reload || engine.awaits_rebuild(id);
        match acquired {
            Acquired::Yes(_) => self.stage_unless_equal(id),
            Acquired::No((action, problem)) if fields.plan[id].degrades() && must_go() => {
                fields.reporter.setback(
                    id,
                    action,
                    problem.retried_if(true),
                    "going on without it",
                );
                self.discard_newest().await;
                self.stage_absence(id);
            }
            Acquired::No(failed) => return Err(failed),
            // The stop is about to drop this future.
            Acquired::Stopped => std::future::pending().await,
        }
        Ok(())
    }

    fn stage_unless_equal(&mut self, id: FieldId) {
        let Engine { fields, records, .. } = self.engine;
        let mut attempt = self.attempts.pop().expect("it has just succeeded");
        let is_well = records[id].state().health == ValueHealth::Well;
        if is_well && fields.are_equal(id, fields.store.get(id), attempt.cell.clone()) {
            let built_from = BuiltFrom::new(attempt.built_from.get());
            self.rebuilt_alike.push((id, built_from, attempt.revised_options.take()));
            self.engine.discard(attempt);
        } else {
            self.staged[id].clone_from(&attempt.cell);
            self.attempts.push(attempt);
        }
    }

    fn stage_absence(&mut self, id: FieldId) {
        let fields = &self.engine.fields;
        if self.has_a_value(id) {
            self.staged[id] = Some((fields.steps[id].cell)());
            self.attempts.push(Attempt::new(fields, id));
        }
    }

    fn has_a_value(&self, id: FieldId) -> bool {
        self.engine.fields.store.get(id).is_some_and(|cell| !cell.is_empty())
    }

    /// Drops a staged absence if the field has been withdrawn meanwhile. The empty cell that is
    /// already published must stay: handles hold it, and `Cell::lead_to` shows them the next value.
    fn unstage_repeated_absences(&mut self) {
        for attempt in std::mem::take(&mut self.attempts) {
            let id = attempt.reporter.id;
            if attempt.cell.is_none() && !self.has_a_value(id) {
                self.staged[id] = None;
            } else {
                self.attempts.push(attempt);
            }
        }
    }

    /// Builds a struct again, unless it already has the newest cell of each of its fields.
    fn stage_struct(&mut self, id: FieldId) {
        let Engine { fields, records, .. } = self.engine;
        let earlier = self.attempts.iter().position(|attempt| attempt.reporter.id == id);
        let has = match earlier {
            Some(position) => self.attempts[position].built_from.get(),
            None => records[id].state().built_from.get(),
        };
        if has.is_none_or(|has| has.has_the_cells_of(&fields.needs_with(id, &self.staged))) {
            return;
        }
        if let Some(position) = earlier {
            self.engine.discard(self.attempts.remove(position));
        }
        self.assemble(id);
    }

    fn assemble(&mut self, id: FieldId) {
        let attempt = Attempt::assembled(&self.engine.fields, id, &self.staged);
        self.staged[id].clone_from(&attempt.cell);
        self.attempts.push(attempt);
    }

    /// Releases the new values in reverse, each before the next.
    async fn unwind(&mut self) {
        self.staged.fill(None);
        self.rebuilt_alike.clear();
        while !self.attempts.is_empty() {
            self.discard_newest().await;
        }
    }

    async fn discard_newest(&mut self) {
        if let Some(attempt) = self.attempts.pop() {
            self.engine.discard(attempt).unwound().await;
        }
    }

    fn publish(mut self, lost: Option<FieldId>) -> Reloaded {
        let Engine { fields, records, access, .. } = self.engine;
        self.unstage_repeated_absences();
        // A loss may have been published since a struct was staged.
        let structs =
            fields.plan.replaceable.iter().filter(|id| fields.steps[**id].assemble.is_some());
        structs.for_each(|id| self.stage_struct(*id));
        for (id, built_from, options) in self.rebuilt_alike.drain(..) {
            fields.revise_options(id, options);
            records[id].state().built_from.set(built_from.get());
        }
        if !self.attempts.is_empty() || lost.is_some() {
            access.publish(&mut self.staged, lost);
        }

        let mut replaced = Vec::new();
        for mut attempt in std::mem::take(&mut self.attempts) {
            let (id, new) = (attempt.reporter.id, attempt.cell.take());
            let (field, old) = (&fields.plan[id], self.staged[id].take());
            let is_absent = new.is_none();
            let old_was_empty = old.as_ref().is_some_and(|old| old.is_empty());
            if let Some((old, new)) =
                old.as_ref().zip(new).filter(|(old, _)| field.degrades() && old.is_empty())
            {
                old.lead_to(new);
            }
            let mut record = records[id].state();
            (record.built_from, record.only_fixed) = (attempt.built_from.clone(), false);
            record.health = ValueHealth::Well;
            drop(record);
            records[id].hand_over(Successor { attempt, replaced: old });
            if is_absent {
                self.engine.heal_later(id, ValueHealth::Lost);
            }
            fields.reporter.set_status(id, if is_absent { Status::Degraded } else { Status::Up });
            let has_arrived = field.degrades() && old_was_empty;
            if has_arrived {
                fields.reporter.set_status(fields.plan.field_of(id), Status::Up);
            }
            if matches!(field.role, Role::Resource) || has_arrived {
                fields.reporter.emit(Event::Replaced { field: &field.path, is_absent });
                replaced.push(field.path.clone());
            }
        }
        self.engine.note_outdated_fields();
        Reloaded(replaced.into())
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        self.staged.clear();
        self.rebuilt_alike.clear();
        self.attempts.drain(..).rev().for_each(|attempt| _ = self.engine.discard(attempt));
    }
}
