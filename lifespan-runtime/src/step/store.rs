//! Owns every field's current cell, and gives one up only when nothing else can reach it.

use std::pin::pin;
use std::sync::Arc;

use tokio::sync::Notify;

use super::{Cell, drop_caught};
use crate::base::sync::Mutex;
use crate::plan::Plan;
use crate::report::FieldId;

/// New cells that a replacement has not published yet, indexed by field. Each is used in place of
/// the store's. The slice may be shorter than the plan.
pub(crate) type Overlay = [Option<Arc<dyn Cell>>];

pub(crate) struct Store {
    pub(super) plan: Arc<Plan>,
    current: Mutex<Current>,
    /// Notified whenever a [`StoreGuard`] is dropped, since a cell may then be free.
    let_go: Notify,
    published: Notify,
}

struct Current {
    /// How many publications there have been.
    generation: u64,
    fields: Vec<Published>,
}

#[derive(Default)]
struct Published {
    cell: Option<Arc<dyn Cell>>,
    /// The generation that brought this cell.
    since: u64,
    /// Its value is dead, and stays only until `on_error = restart` has another.
    is_lost: bool,
}

/// The replaceable values as one publication left them. It keeps them all from being released.
pub(crate) struct Generation {
    pub(crate) number: u64,
    pub(crate) cells: Vec<Option<Arc<dyn Cell>>>,
    pub(crate) lost: Vec<FieldId>,
    _guard: StoreGuard,
}

/// Something can still reach the cell.
pub(crate) struct InUse;

impl Store {
    pub(crate) fn new(plan: Arc<Plan>) -> Self {
        let fields = plan.iter().map(|_| Published::default()).collect();
        let current = Mutex::new(Current { generation: 0, fields });
        Self { plan, current, let_go: Notify::new(), published: Notify::new() }
    }

    pub(crate) fn put(&self, field: FieldId, cell: Arc<dyn Cell>) {
        let _replaced = self.current.lock().fields[field].cell.replace(cell);
    }

    /// Hold a [`StoreGuard`] for as long as the clone, unless it is dropped right away. Otherwise
    /// [`Self::remove`] would not wake when the clone goes.
    pub(crate) fn get(&self, field: FieldId) -> Option<Arc<dyn Cell>> {
        self.current.lock().fields[field].cell.clone()
    }

    /// The cells of `fields` at one moment, or what `overlay` has in their place.
    pub(crate) fn get_all(
        &self,
        fields: &[FieldId],
        overlay: &Overlay,
    ) -> Vec<Option<Arc<dyn Cell>>> {
        let current = self.current.lock();
        let cell = |id: &FieldId| {
            overlay.get(*id).cloned().flatten().or_else(|| current.fields[*id].cell.clone())
        };
        fields.iter().map(cell).collect()
    }

    /// The only `Arc` of the cell, if there is a cell. Clones are made under the same lock, so
    /// none can be handed out afterwards.
    pub(crate) fn try_remove(&self, field: FieldId) -> Result<Option<Arc<dyn Cell>>, InUse> {
        let cell = &mut self.current.lock().fields[field].cell;
        if cell.as_mut().is_some_and(|cell| Arc::get_mut(cell).is_none()) {
            return Err(InUse);
        }
        Ok(cell.take())
    }

    pub(crate) async fn remove(&self, field: FieldId) -> Option<Arc<dyn Cell>> {
        self.once_let_go(|| self.try_remove(field).ok()).await
    }

    /// Calls `is_free` whenever some holder has dropped its cells, until it gives a value.
    pub(crate) async fn once_let_go<T>(&self, is_free: impl FnMut() -> Option<T>) -> T {
        retry_on(&self.let_go, is_free).await
    }
}

/// Generations.
impl Store {
    /// Begins a generation, in which `cells` are current and `lost` is dead. Gives the old cells in
    /// their place.
    pub(crate) fn publish(&self, cells: &mut Overlay, lost: Option<FieldId>) {
        let mut current = self.current.lock();
        current.generation += 1;
        let since = current.generation;
        for (published, cell) in
            current.fields.iter_mut().zip(cells).filter(|(_, cell)| cell.is_some())
        {
            std::mem::swap(&mut published.cell, cell);
            (published.since, published.is_lost) = (since, false);
        }
        lost.into_iter().for_each(|field| current.fields[field].is_lost = true);
    }

    /// Wakes the callers of [`Self::replaced`]. Call it only once links give the new generation, or
    /// they would look and find the old one.
    pub(crate) fn announce(&self) {
        self.published.notify_waiters();
    }

    pub(crate) fn generation(self: &Arc<Self>) -> Generation {
        let (current, _guard) = (self.current.lock(), StoreGuard::new(self));
        let (mut cells, mut lost) = (Vec::new(), Vec::new());
        for &id in &self.plan.replaceable {
            cells.resize(id, None);
            cells.push(current.fields[id].cell.clone());
            lost.extend(current.fields[id].is_lost.then_some(id));
        }
        Generation { number: current.generation, cells, lost, _guard }
    }

    /// The generation that brought the field's current cell.
    pub(crate) fn since(&self, field: FieldId) -> u64 {
        self.current.lock().fields[field].since
    }

    /// Resolves once any of `fields` has been replaced after `generation`.
    pub(crate) async fn replaced(&self, fields: &[FieldId], generation: u64) {
        let any = || fields.iter().any(|field| self.since(*field) > generation).then_some(());
        retry_on(&self.published, any).await;
    }
}

async fn retry_on<T>(news: &Notify, mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        // Subscribe first, or a notification that comes during `attempt` would be missed.
        let news = pin!(news.notified());
        match attempt() {
            Some(done) => return done,
            None => news.await,
        }
    }
}

/// Values are left here only if the runtime ended before the teardown did.
impl Drop for Store {
    fn drop(&mut self) {
        for field in std::mem::take(&mut self.current.lock().fields).into_iter().rev() {
            let _ = drop_caught(field);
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
