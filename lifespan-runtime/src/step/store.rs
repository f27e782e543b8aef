//! Owns every field's cell, and gives one up only when nothing else can reach it.

use std::pin::pin;
use std::sync::Arc;

use tokio::sync::Notify;

use super::Cell;
use super::drop_caught;
use crate::base::sync::Mutex;
use crate::plan::Plan;
use crate::report::FieldId;

pub(crate) struct Store {
    pub(super) plan: Arc<Plan>,
    cells: Vec<Mutex<Option<Arc<dyn Cell>>>>,
    let_go: Notify,
}

/// Something can still reach the cell.
pub(crate) struct InUse;

impl Store {
    pub(crate) fn new(plan: Arc<Plan>) -> Self {
        Self { cells: plan.iter().map(|_| Mutex::new(None)).collect(), plan, let_go: Notify::new() }
    }

    pub(crate) fn put(&self, field: FieldId, cell: Arc<dyn Cell>) {
        let _replaced = self.cells[field].lock().replace(cell);
    }

    /// Keep the clone beside a [`StoreGuard`], unless it is dropped right away.
    pub(crate) fn get(&self, field: FieldId) -> Option<Arc<dyn Cell>> {
        self.cells[field].lock().clone()
    }

    /// The only `Arc` of the cell, if there is a cell. Clones are made under the same lock, so
    /// none can be handed out afterwards.
    pub(crate) fn try_remove(&self, field: FieldId) -> Result<Option<Arc<dyn Cell>>, InUse> {
        let mut cell = self.cells[field].lock();
        if cell.as_mut().is_some_and(|cell| Arc::get_mut(cell).is_none()) {
            return Err(InUse);
        }
        Ok(cell.take())
    }

    pub(crate) async fn remove(&self, field: FieldId) -> Option<Arc<dyn Cell>> {
        loop {
            let let_go = pin!(self.let_go.notified());
            match self.try_remove(field) {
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
pub(crate) struct StoreGuard(Arc<Store>);

impl StoreGuard {
    pub(crate) fn new(store: &Arc<Store>) -> Self {
        Self(store.clone())
    }

    pub(super) fn store(&self) -> &Store {
        &self.0
    }
}

impl Drop for StoreGuard {
    fn drop(&mut self) {
        self.0.let_go.notify_waiters();
    }
}
