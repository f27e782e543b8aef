//! Owns every field's cell, and gives one up only when nothing else can reach it.

use std::pin::pin;
use std::sync::Arc;

use tokio::sync::Notify;

use super::Cell;
use crate::call::drop_caught;
use crate::plan::{NodeId, Plan};
use crate::run::Run;
use crate::sync::Mutex;

pub(crate) struct Store {
    cells: Vec<Mutex<Option<Arc<dyn Cell>>>>,
    let_go: Notify,
}

/// Something can still reach the cell.
pub(crate) struct InUse;

impl Store {
    pub(crate) fn new(plan: &Plan) -> Self {
        Self { cells: plan.iter().map(|_| Mutex::new(None)).collect(), let_go: Notify::new() }
    }

    pub(crate) fn put(&self, node: NodeId, cell: Arc<dyn Cell>) {
        let _replaced = self.cells[node].lock().replace(cell);
    }

    /// Keep the clone beside a [`StoreGuard`], unless it is dropped right away.
    pub(crate) fn get(&self, node: NodeId) -> Option<Arc<dyn Cell>> {
        self.cells[node].lock().clone()
    }

    /// The only `Arc` of the cell, if there is a cell. Clones are made under the same lock, so
    /// none can be handed out afterwards.
    pub(crate) fn try_remove(&self, node: NodeId) -> Result<Option<Arc<dyn Cell>>, InUse> {
        let mut cell = self.cells[node].lock();
        if cell.as_mut().is_some_and(|cell| Arc::get_mut(cell).is_none()) {
            return Err(InUse);
        }
        Ok(cell.take())
    }

    pub(crate) async fn remove(&self, node: NodeId) -> Option<Arc<dyn Cell>> {
        loop {
            let let_go = pin!(self.let_go.notified());
            match self.try_remove(node) {
                Ok(cell) => return cell,
                Err(InUse) => let_go.await,
            }
        }
    }
}

/// Values are left here only if the runtime ended before the teardown did.
impl Drop for Store {
    fn drop(&mut self) {
        for cell in self.cells.iter().rev() {
            let _ = drop_caught(cell.lock().take());
        }
    }
}

/// Goes with every clone of a cell, and is dropped after it. It wakes whoever waits for the cell,
/// and keeps the store alive, so that values are dropped in order even if the runtime is gone.
#[derive(Clone)]
pub(crate) struct StoreGuard(Arc<Run>);

impl StoreGuard {
    pub(crate) fn new(run: &Arc<Run>) -> Self {
        Self(run.clone())
    }

    pub(crate) fn run(&self) -> &Arc<Run> {
        &self.0
    }
}

impl Drop for StoreGuard {
    fn drop(&mut self) {
        self.0.store.let_go.notify_waiters();
    }
}
