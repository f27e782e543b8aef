//! What the test kit has changed in a builder. The engine sees only ordinary code.

use std::sync::{Arc, OnceLock};

use crate::plan::Plan;
use crate::report::{Cause, Control, Event, Listener};
use crate::step::{Steps, Table};

#[derive(Default)]
pub(crate) struct Injected {
    /// The plan and its code, once something in them has been changed.
    pub(crate) changed: Option<(Plan, Vec<Steps>)>,
    /// The fields whose fault must get a chance to happen.
    pub(crate) paths: Vec<String>,
}

/// Notices a fault that cannot happen because a child's builder leaves its field out. That is not
/// known until the child starts.
pub(super) struct Refusals {
    paths: Vec<String>,
    first: Arc<OnceLock<String>>,
}

impl Injected {
    pub(super) fn into_parts(self, table: fn() -> Table) -> (Plan, Vec<Steps>, Refusals) {
        let (plan, steps) = self.changed.unwrap_or_else(|| Plan::new(table()));
        (plan, steps, Refusals { paths: self.paths, first: Arc::default() })
    }
}

impl Refusals {
    pub(super) fn listener(&self, control: &Control) -> Option<Listener> {
        let (paths, first, control) = (self.paths.clone(), self.first.clone(), control.clone());
        let listen = move |event: Event<'_>| {
            if let Event::Skipped { field, replaced } = event
                && paths.iter().any(|path| path == field)
            {
                let does = if replaced { "replaces it" } else { "is `without_tasks`" };
                first.get_or_init(|| {
                    format!("the fault in `{field}` cannot happen: its struct's builder {does}")
                });
                control.stop(Cause::Requested);
            }
        };
        (!self.paths.is_empty()).then(|| Box::new(listen) as _)
    }

    /// An `Err` would let a test that expects a failure pass for the wrong reason.
    pub(super) fn panic_if_any(&self) {
        if let Some(why) = self.first.get() {
            panic!("{why}");
        }
    }
}
