//! Responses that the HTTP library has taken whole, but may not yet have written to the socket.

use crate::base::sync::Mutex;
use crate::server::{DropCause, ServerContext};

/// A line of method and path for each. One reused buffer spares each request an allocation.
#[derive(Default)]
pub(super) struct Unsent(Mutex<String>);

impl Unsent {
    pub(super) fn add(&self, method: &str, path: &str) {
        self.0.lock().extend([method, " ", path, "\n"]);
    }

    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    pub(super) fn report(&self, context: &ServerContext, cause: DropCause) {
        let lines = std::mem::take(&mut *self.0.lock());
        for (method, path) in lines.lines().filter_map(|line| line.split_once(' ')) {
            context.request_dropped(method, path, cause);
        }
    }
}
