//! A request, from its head to the end of its response's body.

use std::sync::Arc;

use super::activity::{Activity, Busy};
use crate::error::Fault;
use crate::journal::log;

/// How the log names a request: without the query, which may hold secrets.
pub(crate) trait RequestLine {
    fn method_and_path(&self) -> (&str, &str);
}

pub(crate) struct InFlight<L: RequestLine> {
    busy: Busy,
    pub(crate) line: L,
    pub(crate) answered: bool,
}

impl<L: RequestLine> InFlight<L> {
    pub(crate) fn new(activity: &Arc<Activity>, http2: bool, line: L) -> Self {
        activity.count_request();
        activity.http2.set(http2);
        Self { busy: activity.busy(), line, answered: false }
    }

    pub(crate) fn activity(&self) -> &Activity {
        &self.busy.0
    }

    pub(crate) fn log_failure(&self, fault: &Fault) {
        let (_, path) = self.line.method_and_path();
        log!(error, path, error = fault.to_string(), "handler failed");
    }
}

impl<L: RequestLine> Drop for InFlight<L> {
    fn drop(&mut self) {
        if !self.answered && self.activity().draining.get() {
            let (method, path) = self.line.method_and_path();
            log!(warn, %method, path, "request dropped during the stop");
        }
    }
}
