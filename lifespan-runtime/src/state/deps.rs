//! The fields that one step may borrow.
#![allow(missing_docs, reason = "only generated code names these")]

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::store::StoreGuard;
use super::{Cell, Stored};
use crate::plan::NodeId;
use crate::run::Run;

/// Keeps the cells of a step's mentions from being released.
#[derive(Clone)]
pub struct Deps {
    pub(super) cells: Vec<Option<Arc<dyn Cell>>>,
    pub(super) node: NodeId,
    // Last, so that the cells are let go before the store hears of it.
    pub(super) guard: StoreGuard,
}

impl Deps {
    pub fn get<T: 'static>(&self, position: usize) -> &T {
        self.optional(position).expect("a step starts after what it mentions")
    }

    pub fn optional<T: 'static>(&self, position: usize) -> Option<&T> {
        let cell: &dyn Any = self.cells[position].as_deref()?;
        cell.downcast_ref::<OnceLock<T>>().expect("a mention has its field's type").get()
    }

    pub(crate) fn stored<T: Send + Sync + 'static>(&self, position: usize) -> Stored<T> {
        Stored::new(self.cells[position].clone().expect("an exposed field has a cell"))
    }

    /// The step's path, such as `billing.db`.
    pub fn step(&self) -> &str {
        &self.guard.run().plan[self.node].path
    }

    pub(crate) fn with_own(mut self, cell: Option<Arc<dyn Cell>>) -> Self {
        self.cells.push(cell);
        self
    }
}

impl Run {
    /// The cells that a node's code mentions.
    pub(crate) fn mentions(self: &Arc<Self>, node: NodeId) -> Deps {
        self.deps(node, &self.plan[node].mentions, true)
    }

    /// The same for code that may run after a later step has taken one of them.
    pub(crate) fn lasting_mentions(self: &Arc<Self>, node: NodeId) -> Deps {
        self.deps(node, &self.plan[node].mentions, false)
    }

    /// Keeps up whatever a node depends on.
    pub(crate) fn needs(self: &Arc<Self>, node: NodeId) -> Deps {
        self.deps(node, &self.plan[node].needs, true)
    }

    fn deps(self: &Arc<Self>, node: NodeId, of: &[NodeId], with_taken: bool) -> Deps {
        let cell =
            |id: &NodeId| (with_taken || !self.plan[*id].taken).then(|| self.store.get(*id))?;
        Deps { cells: of.iter().map(cell).collect(), node, guard: StoreGuard::new(self) }
    }
}
