//! What the macro emits for one struct: a table of steps, with no behaviour of its own.
#![allow(missing_docs, reason = "only generated code names these")]

use std::sync::Arc;

use super::code::{Code, Release, Value};
use crate::state::{Cell, Deps, empty_cell};

/// The steps of one `#[lifespan]` struct, in declaration order.
pub struct Table {
    pub type_id: std::any::TypeId,
    pub name: &'static str,
    pub concurrent: bool,
    /// The struct itself implements `Drop`.
    pub has_drop: bool,
    pub steps: Vec<Step>,
    /// Makes the cell that will hold the struct itself.
    pub cell: fn() -> Arc<dyn Cell>,
    /// Builds the struct from its fields' cells, which are at their field indices.
    pub assemble: fn(&Deps) -> Value,
}

/// Which attribute a field has.
pub enum Kind {
    Input,
    Resource,
    Task,
    Hook,
    Mount(Box<Table>),
    PerRequest,
}

/// One field. All indices are those of earlier fields of the same struct.
pub struct Step {
    pub name: &'static str,
    pub kind: Kind,
    pub cell: fn() -> Arc<dyn Cell>,
    /// What any of the step's expressions mention. Its code finds them in [`Deps`] in this order.
    pub mentions: &'static [usize],
    pub after: &'static [usize],
    pub takes: &'static [usize],
    /// Gives [`Options`](super::Options), if the step has any key that they hold.
    pub options: Option<Code>,
    /// `acquire`, `run`, `on_startup` or `with`.
    pub start: Option<Code>,
    /// Finds its own field in [`Deps`] after the mentions.
    pub check: Option<Code>,
    /// `release` or `on_shutdown`.
    pub release: Option<Release>,
    /// `on_error = degrade` on a resource, `on_error = restart` on a task.
    pub recovers: bool,
    pub once: bool,
    pub mentions_stop: bool,
    pub mentions_app: bool,
    pub mentions_request: bool,
}

impl Step {
    /// A step with no keys, whose cell holds a `T`.
    pub fn new<T: Send + Sync + 'static>(name: &'static str, kind: Kind) -> Self {
        Self::with_cell(name, kind, empty_cell::<T>)
    }

    pub(crate) fn with_cell(name: &'static str, kind: Kind, cell: fn() -> Arc<dyn Cell>) -> Self {
        Self {
            name,
            kind,
            cell,
            mentions: &[],
            after: &[],
            takes: &[],
            options: None,
            start: None,
            check: None,
            release: None,
            recovers: false,
            once: false,
            mentions_stop: false,
            mentions_app: false,
            mentions_request: false,
        }
    }
}
