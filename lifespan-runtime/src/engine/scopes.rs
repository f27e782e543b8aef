//! Which structs are switched on, and the inputs and overrides that their builders gave.

use std::sync::OnceLock;

use crate::plan::{Plan, Role, ScopeId};
use crate::report::{Action, Problem};
use crate::step::{Fields, Given, drop_caught, unbox};

/// Set when a scope opens. That of a mount which is switched off never does.
pub(crate) struct Scopes(Box<[OnceLock<Opened>]>);

struct Opened {
    without_tasks: bool,
}

impl Scopes {
    pub(crate) fn new(plan: &Plan) -> Self {
        Self(plan.scopes.iter().map(|_| OnceLock::new()).collect())
    }

    /// Given values go into the store at once, so that they are dropped at their turn even if the
    /// start never reaches them.
    pub(crate) fn open(&self, fields: &Fields, scope: ScopeId, given: Given) {
        let mount = fields.plan.scopes[scope].mount;
        if let Some(method) = given.misplaced {
            let why = format!("`{method}` is for the whole run; call it on the outermost builder");
            fields.reporter.fail(mount, Action::Configure, Problem::error(why));
        }
        let parent = mount.map(|mount| fields.plan[mount].scope);
        let without_tasks = given.without_tasks || parent.is_some_and(|p| self.without_tasks(p));
        self.0[scope].get_or_init(|| Opened { without_tasks });

        // Backwards, since the last value for a field counts.
        for (field, value) in given.values.into_iter().rev() {
            let id = fields.plan.field_of(fields.plan.scopes[scope].values[field]);
            if fields.store.get(id).is_some() {
                if let Err(problem) = drop_caught(value) {
                    fields.reporter.fail(Some(id), Action::Release, problem);
                }
                continue;
            }
            let cell = (fields.steps[id].cell)();
            match (fields.plan[id].role, value) {
                (Role::Mount { child }, Some(given)) => self.open(fields, child, unbox(given)),
                (_, Some(value)) => cell.fill(value),
                (_, None) => {}
            }
            fields.store.put(id, cell);
        }
    }

    pub(crate) fn is_open(&self, scope: ScopeId) -> bool {
        self.0[scope].get().is_some()
    }

    pub(crate) fn without_tasks(&self, scope: ScopeId) -> bool {
        self.0[scope].get().is_none_or(|opened| opened.without_tasks)
    }
}
