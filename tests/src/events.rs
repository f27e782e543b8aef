//! The order in which things happened.

use tokio::sync::watch;

use crate::soon;

/// A log that all of its clones write to.
#[derive(Clone, Debug, Default)]
pub struct Events(watch::Sender<Vec<String>>);

impl Events {
    pub fn push(&self, event: impl Into<String>) {
        self.0.send_modify(|events| events.push(event.into()));
    }

    pub fn so_far(&self) -> Vec<String> {
        self.0.borrow().clone()
    }

    /// The events since the last call.
    pub fn take(&self) -> Vec<String> {
        self.0.send_replace(Vec::new())
    }

    /// Waits until `event` is in the log.
    pub async fn wait_for(&self, event: &str) {
        let mut events = self.0.subscribe();
        let logged = events.wait_for(|events| events.iter().any(|logged| logged == event));
        soon(event, logged).await.expect("`self` is a sender");
    }
}
