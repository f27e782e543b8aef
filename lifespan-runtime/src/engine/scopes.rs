//! Which structs are switched on, and the inputs and overrides that their builders gave.

use std::sync::OnceLock;

use crate::Action;
use crate::call::drop_caught;
use crate::error::Fault;
use crate::plan::{Given, Plan, Role, ScopeId, unbox};
use crate::run::Run;

/// Set when a scope opens. That of a mount which is switched off never does.
pub(super) struct Scopes(Box<[OnceLock<Opened>]>);

struct Opened {
    without_tasks: bool,
}

impl Scopes {
    pub(super) fn new(plan: &Plan) -> Self {
        Self(plan.scopes.iter().map(|_| OnceLock::new()).collect())
    }

    /// Given values go into the store at once, so that they are dropped at their turn even if the
    /// start never reaches them.
    pub(super) fn open(&self, run: &Run, scope: ScopeId, given: Given) {
        let mount = run.plan.scopes[scope].mount;
        if let Some(method) = given.misplaced {
            let why = format!("`{method}` is for the whole run; call it on the outermost builder");
            run.fail(mount, Action::Configure, Fault::error(why));
        }
        let parent = mount.map(|mount| run.plan[mount].scope);
        let without_tasks = given.without_tasks || parent.is_some_and(|p| self.without_tasks(p));
        self.0[scope].get_or_init(|| Opened { without_tasks });

        // Backwards, since the last value for a field counts.
        for (field, value) in given.values.into_iter().rev() {
            let id = run.plan.field_of(run.plan.scopes[scope].values[field]);
            if run.store.get(id).is_some() {
                if let Err(fault) = drop_caught(value) {
                    run.fail(Some(id), Action::Release, fault);
                }
                continue;
            }
            let cell = (run.plan[id].step.cell)();
            match (run.plan[id].role, value) {
                (Role::Mount { child }, Some(given)) => self.open(run, child, unbox(given)),
                (_, Some(value)) => cell.fill(value),
                (_, None) => {}
            }
            run.store.put(id, cell);
        }
    }

    pub(super) fn is_open(&self, scope: ScopeId) -> bool {
        self.0[scope].get().is_some()
    }

    pub(super) fn without_tasks(&self, scope: ScopeId) -> bool {
        self.0[scope].get().is_none_or(|opened| opened.without_tasks)
    }
}
