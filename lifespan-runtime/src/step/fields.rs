//! The fields of one run: their plan, their code, their settings and their values.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tracing::Span;

use super::{Deps, Options, Steps, Store, StoreGuard};
use crate::plan::{Plan, Role};
use crate::report::{Action, FieldId, Reporter};

pub(crate) struct Fields {
    pub(crate) plan: Arc<Plan>,
    /// By field, as is the next.
    pub(crate) steps: Vec<Steps>,
    /// Set at the field's turn, unless it is overridden or in a struct that is switched off.
    pub(crate) options: Box<[OnceLock<Options>]>,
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
        Arc::new(Self { plan, steps, options, step_timeout, store, reporter })
    }

    /// The cells that a field's code mentions.
    pub(crate) fn mentions(&self, field: FieldId) -> Deps {
        self.deps(field, &self.plan[field].mentions, true)
    }

    /// The same for code that may run after a later field has taken one of them.
    pub(crate) fn lasting_mentions(&self, field: FieldId) -> Deps {
        self.deps(field, &self.plan[field].mentions, false)
    }

    /// Keeps up whatever a field depends on.
    pub(crate) fn needs(&self, field: FieldId) -> Deps {
        self.deps(field, &self.plan[field].needs, true)
    }

    fn deps(&self, field: FieldId, of: &[FieldId], with_taken: bool) -> Deps {
        let cell =
            |id: &FieldId| (with_taken || !self.plan[*id].taken).then(|| self.store.get(*id))?;
        Deps::new(field, of.iter().map(cell).collect(), StoreGuard::new(&self.store))
    }

    pub(crate) fn is_lone_shutdown_hook(&self, field: FieldId) -> bool {
        matches!(self.plan[field].role, Role::Hook) && self.steps[field].start.is_none()
    }

    /// The span around a step. Each run of a task is a trace of its own.
    pub(crate) fn span(&self, field: FieldId, action: Action) -> Span {
        let field = &self.plan[field].path;
        match action {
            Action::Run => tracing::info_span!(target: "lifespan", "task", field),
            // Probes come every few seconds, and each would begin a trace.
            Action::Check => tracing::debug_span!(target: "lifespan", "step", field, %action),
            _ => tracing::info_span!(target: "lifespan", "step", field, %action),
        }
    }
}
