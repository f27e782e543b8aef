//! Where the value of a `shared` field lives while its request reads it.

use std::sync::Arc;

use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use crate::step::{Cell, Deps, Value};

#[derive(Clone, Default)]
pub(super) struct SharedValue {
    /// Each extractor has a read lock. The only cell of the `Deps` holds the value, and `Deps` can
    /// read it without knowing that its type is `Sync`.
    value: Arc<RwLock<Option<Deps>>>,
    /// Each value that mentions this one has a read lock, until it has been released.
    mentioned: Arc<RwLock<()>>,
}

/// An extractor's access.
pub(super) struct Reader(OwnedRwLockReadGuard<Option<Deps>>);

/// Keeps the value from being released. Drop it after the cell that came with it.
pub(super) type Mention = OwnedRwLockReadGuard<()>;

impl SharedValue {
    /// `mentions` are the field's own.
    pub(super) async fn fill(&self, cell: Arc<dyn Cell>, value: Value, mut mentions: Deps) {
        cell.fill(value);
        mentions.cells = vec![Some(cell)];
        *self.value.write().await = Some(mentions);
    }

    /// `None` if there is no value, as for the next.
    pub(super) fn read(&self) -> Option<Reader> {
        self.value.clone().try_read_owned().ok().filter(|value| value.is_some()).map(Reader)
    }

    pub(super) fn mention(&self) -> Option<(Arc<dyn Cell>, Mention)> {
        let mention = self.mentioned.clone().try_read_owned().ok()?;
        Some((self.read()?.0.as_ref()?.cells[0].clone()?, mention))
    }

    /// Whether an extractor has it.
    pub(super) fn is_held(&self) -> bool {
        self.value.try_write().is_err()
    }

    /// Waits until nothing else can reach the value.
    pub(super) async fn take(&self) -> Option<Value> {
        let _unmentioned = self.mentioned.write().await;
        let mut deps = self.value.write().await.take()?;
        let cell = deps.cells[0].as_mut().and_then(Arc::get_mut);
        cell.expect("every other clone of the cell comes with a lock").take()
    }
}

impl Reader {
    pub(super) fn get<T: 'static>(&self) -> Option<&T> {
        self.0.as_ref()?.optional(0)
    }
}
