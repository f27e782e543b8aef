//! A request, from its head to the end of its response's body.

use std::sync::Arc;

use super::activity::{Activity, Flag};
use crate::base::output::log;
use crate::report::Problem;
use crate::server::{DropCause, RequestGuard};

/// How the log names a request: without the query, which may hold secrets.
pub(crate) trait RequestLine {
    fn method_and_path(&self) -> (&str, &str);

    fn is_head(&self) -> bool {
        self.method_and_path().0 == "HEAD"
    }
}

/// Reports the request when it is dropped, if the server is why its response was not sent whole.
pub(crate) struct InFlight<L: RequestLine> {
    activity: Arc<Activity>,
    /// Whether it counts as the connection's work, which it does until `share`.
    busy: bool,
    _counted: RequestGuard,
    pub(crate) line: L,
    /// The HTTP library has taken the whole response.
    pub(crate) answered: Flag,
    /// The library dropped a piece of the response that it had taken.
    pub(crate) cut: Flag,
    /// The client took nothing of this HTTP/2 stream for too long.
    pub(crate) stalled: Flag,
}

impl<L: RequestLine> InFlight<L> {
    pub(crate) fn new(activity: &Arc<Activity>, http2: bool, line: L) -> Self {
        activity.count_request();
        activity.http2.set(http2);
        activity.begin_work();
        let [answered, cut, stalled] = Default::default();
        Self {
            activity: activity.clone(),
            busy: true,
            _counted: activity.context.count_request(),
            line,
            answered,
            cut,
            stalled,
        }
    }

    /// For the pieces of a response to hold until they are written. They do not keep the connection
    /// busy, or a client that never takes the last one could keep it open for ever.
    #[cfg(feature = "_hyper")]
    pub(crate) fn share(mut self) -> Arc<Self> {
        self.busy = false;
        self.activity.end_work();
        Arc::new(self)
    }

    pub(crate) fn activity(&self) -> &Activity {
        &self.activity
    }

    /// Whether a response with this status is sent without its body.
    pub(crate) fn omits_body(&self, status: u16) -> bool {
        matches!(status, 204 | 304) || self.line.is_head()
    }

    /// Whether the response should say `Connection: close`, as on HTTP/1 from the drain on.
    pub(crate) fn ends_connection(&self) -> bool {
        !self.activity.http2.get() && self.activity.is_leaving()
    }

    pub(crate) fn log_failure(&self, problem: &Problem) {
        let (_, path) = self.line.method_and_path();
        log!(error, path, error = problem.to_string(), "handler failed");
    }
}

impl<L: RequestLine> Drop for InFlight<L> {
    fn drop(&mut self) {
        let (method, path) = self.line.method_and_path();
        if !self.answered.get() || self.cut.get() {
            let stall = self.stalled.get().then_some(DropCause::Stall);
            if let Some(cause) = stall.or(self.activity.cause_of_loss()) {
                self.activity.context.request_dropped(method, path, cause);
            }
        } else if self.busy {
            self.activity.unsent.add(method, path);
        }
        if self.busy {
            self.activity.end_work();
        }
    }
}
