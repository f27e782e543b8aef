//! A mount with `on_error = degrade`. If one of the child's fields fails to start, the parent goes
//! on with `None`. The child's start goes on too, from that field, and the struct is published like
//! a healed value once it is whole.

use std::future::pending;
use std::iter::successors;

use super::Engine;
use super::attempt::Failed;
use super::life::Life;
use super::record::ValueHealth;
use super::replace::Triggers;
use super::retry::{Acquired, Acquisition};
use super::tasks::Tasks;
use crate::plan::ScopeId;
use crate::report::{FieldId, Status};

impl Engine {
    pub(super) fn is_absent(&self, scope: ScopeId) -> bool {
        self.records[self.fields.plan.state_of(scope)].state().health == ValueHealth::Lost
    }

    pub(super) fn is_in_an_absent_mount(&self, id: FieldId) -> bool {
        let plan = &self.fields.plan;
        let around = |scope: &ScopeId| plan.scopes[plan[plan.scopes[*scope].mount?].scope].optional;
        successors(plan[id].optional_in, around).any(|scope| self.is_absent(scope))
    }

    /// Lets the parent start without the optional `scope`, in which the field `id` has failed.
    pub(super) fn go_on_without(&self, scope: ScopeId, id: FieldId, (action, problem): Failed) {
        let (state, reporter) = (self.fields.plan.state_of(scope), &self.fields.reporter);
        reporter.setback(
            id,
            action,
            problem,
            &format!("going on without `{}`", reporter.path(state)),
        );
        reporter.set_status(id, Status::Degraded);
        self.turns.skip_to(state);
    }

    /// Launches the tasks of each optional mount once it is up. It never returns.
    pub(super) async fn launch_as_mounts_arrive(&self, tasks: &mut Tasks) {
        let (plan, store) = (&self.fields.plan, &self.fields.store);
        let states = (0..plan.scopes.len()).map(|scope| plan.state_of(scope));
        let mut awaited: Vec<_> = states.filter(|id| plan[*id].degrades()).collect();
        // The launch comes before the wait, since a mount may have arrived already.
        while !awaited.is_empty() {
            tasks.launch(self);
            awaited.retain(|id| self.is_in_an_absent_mount(*id));
            let seen = awaited.iter().map(|id| store.since(*id)).max().unwrap_or_default();
            store.replaced(&awaited, seen).await;
        }
        pending().await
    }
}

impl Acquisition<'_> {
    /// Lets the parent go on without `scope`, and tries until the field is up or the stop comes.
    pub(super) async fn in_the_background(&mut self, scope: ScopeId, failed: Failed) -> Acquired {
        let (id, fields) = (self.attempt.reporter.id, &self.engine.fields);
        let (mut failed, mut delays) = (failed, fields.retry(id).delays());
        // What it has taken is gone, so it cannot be tried again.
        let may_go_on = fields.plan[id].takes.is_empty();
        loop {
            let (action, problem) = failed;
            self.engine.go_on_without(scope, id, (action, problem.retried_if(may_go_on)));
            if !self.discard_and_wait(delays.next().unwrap_or_default()).await || !may_go_on {
                return Acquired::Stopped;
            }
            failed = match self.try_once().await {
                Ok(given) => return Acquired::Yes(given),
                Err(failed) => failed,
            };
        }
    }
}

impl Life<'_> {
    /// Publishes the struct of an optional mount as absent, and has it assembled once all its
    /// fields are up. It never returns.
    pub(super) async fn stand_empty(&mut self, triggers: &mut Triggers) {
        let Self { engine, fields, id, record, .. } = *self;
        engine.turns.begin_start();
        self.put_up(None, Status::Degraded);
        fields.reporter.set_status(fields.plan.field_of(id), Status::Degraded);
        record.state().may_be_replaced = true;
        record.state().health = ValueHealth::Lost;
        engine.turns.end_start(id, true);
        let arrival = async {
            engine.turns.to_start(id).await;
            engine.heal_later(id, ValueHealth::Lost);
        };
        tokio::join!(biased; self.keep_up(triggers), arrival);
    }
}
