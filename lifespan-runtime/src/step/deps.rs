//! The fields that one step may borrow.
#![allow(missing_docs, reason = "only generated code names these")]

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::cell::TypedCell;
use super::{Cell, StoreGuard, Stored};
use crate::report::FieldId;

/// Filled by the acquire of a field that has `with`, for the same value's check and release.
pub(crate) type ProviderSlot = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

/// Keeps the cells of a step's mentions from being released.
#[derive(Clone)]
pub struct Deps {
    pub(crate) cells: Vec<Option<Arc<dyn Cell>>>,
    pub(crate) provider: ProviderSlot,
    field: FieldId,
    // Last, so that the cells are dropped before the guard wakes whoever waits for them.
    guard: StoreGuard,
}

impl Deps {
    pub(super) fn new(
        field: FieldId,
        cells: Vec<Option<Arc<dyn Cell>>>,
        guard: StoreGuard,
    ) -> Self {
        Self { cells, provider: Arc::default(), field, guard }
    }

    pub fn get<T: 'static>(&self, position: usize) -> &T {
        self.optional(position).expect("a step starts after what it mentions")
    }

    pub fn optional<T: 'static>(&self, position: usize) -> Option<&T> {
        let cell: &dyn Any = self.cells[position].as_deref()?;
        cell.downcast_ref::<TypedCell<T>>().expect("a mention has its field's type").value.get()
    }

    pub(crate) fn stored<T: Send + Sync + 'static>(&self, position: usize) -> Stored<T> {
        Stored::new(self.cells[position].clone().expect("an exposed field has a cell"))
    }

    /// The path of the field whose step this is, such as `billing.db`.
    pub fn path(&self) -> &str {
        &self.guard.store().plan[self.field].path
    }

    pub fn keep_provider(&self, provider: Arc<dyn Any + Send + Sync>) {
        self.provider.get_or_init(|| provider);
    }

    pub fn provider(&self) -> Option<&Arc<dyn Any + Send + Sync>> {
        self.provider.get()
    }

    pub(crate) fn has_the_cells_of(&self, other: &Self) -> bool {
        (0..self.cells.len()).all(|position| self.has_the_cell_of(other, position))
    }

    pub(super) fn has_the_cell_of(&self, other: &Self, position: usize) -> bool {
        let address =
            |deps: &Self| deps.cells[position].as_ref().map(|it| Arc::as_ptr(it).cast::<()>());
        address(self) == address(other)
    }

    pub(crate) fn with_provider(mut self, provider: &ProviderSlot) -> Self {
        self.provider = provider.clone();
        self
    }

    /// Adds a cell after those of the mentions.
    pub(crate) fn with_cell(mut self, cell: Option<Arc<dyn Cell>>) -> Self {
        self.cells.push(cell);
        self
    }
}
