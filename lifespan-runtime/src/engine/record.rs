//! What a field's own future shares with reloads and with healing.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::Notify;

use super::attempt::{Attempt, BuiltFrom};
use super::discarded::Discarded;
use crate::base::sync::{Mutex, MutexGuard};
use crate::step::Cell;

#[derive(Default)]
pub(super) struct Record {
    pub(super) discarded: Discarded,
    state: Mutex<RecordState>,
    has_successor: Notify,
}

#[derive(Default)]
pub(super) struct RecordState {
    /// The field has been started, and is neither switched off nor given by the builder.
    pub(super) may_be_replaced: bool,
    /// What the published value was built from.
    pub(super) built_from: BuiltFrom,
    /// `built_from` has only the mentions of keys such as `when`, since no value was built.
    pub(super) only_fixed: bool,
    pub(super) health: ValueHealth,
    successors: VecDeque<Successor>,
}

/// Whether the published value needs healing.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum ValueHealth {
    #[default]
    Well,
    /// Its check has failed several times in a row. It is well again if that passes.
    FailingChecks,
    /// It is absent under `degrade`, or dead under `restart`.
    Lost,
}

/// An attempt whose value has been published, for the field's own future to take over.
pub(super) struct Successor {
    pub(super) attempt: Attempt,
    /// The cell that it has replaced in the store.
    pub(super) replaced: Option<Arc<dyn Cell>>,
}

impl Record {
    pub(super) fn state(&self) -> MutexGuard<'_, RecordState> {
        self.state.lock()
    }

    pub(super) fn hand_over(&self, successor: Successor) {
        self.state().successors.push_back(successor);
        self.has_successor.notify_one();
    }

    pub(super) fn take_successor(&self) -> Option<Successor> {
        self.state().successors.pop_front()
    }

    /// Cancel safe.
    pub(super) async fn successor(&self) -> Successor {
        loop {
            match self.take_successor() {
                Some(successor) => return successor,
                None => self.has_successor.notified().await,
            }
        }
    }
}
