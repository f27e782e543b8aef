//! Counting the requests in flight, and reporting those that get no whole answer.

use std::fmt::Display;

use super::ServerContext;
use crate::report::{DropCause, Event};

impl ServerContext {
    /// Awaits `answer` as one request. It counts as in flight, and is reported if it is dropped
    /// unfinished during the stop. Leave the query out of `path`, since it may hold secrets.
    ///
    /// A server that also follows a response's body calls [`count_request`](Self::count_request)
    /// and [`request_dropped`](Self::request_dropped) instead.
    pub async fn request<T>(&self, method: &str, path: &str, answer: impl Future<Output = T>) -> T {
        let _counted = self.count_request();
        let mut unanswered = Unanswered { context: self, line: Some((method, path)) };
        let answer = answer.await;
        unanswered.line = None;
        answer
    }

    /// Counts a request as in flight until the guard is dropped.
    #[inline]
    pub fn count_request(&self) -> RequestGuard {
        #[cfg(feature = "metrics")]
        self.0.requests.gauge.increment(1);
        RequestGuard(self.0.requests.clone())
    }

    /// Reports a request that got no whole answer, as [`Event::RequestDropped`].
    pub fn request_dropped(&self, method: &str, path: &str, cause: DropCause) {
        self.0.reporter.emit(Event::RequestDropped { method, path, cause });
    }

    /// Reports connections that were never read, as [`Event::ConnectionsDropped`].
    pub fn connections_dropped(&self, reason: impl Display) {
        self.0.reporter.emit(Event::ConnectionsDropped { reason: &reason.to_string() });
    }
}

struct Unanswered<'a> {
    context: &'a ServerContext,
    /// The method and the path. `None` once there is an answer.
    line: Option<(&'a str, &'a str)>,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        // Before the stop, a request is dropped only because its client has left.
        if let Some((method, path)) = self.line
            && self.context.0.control.draining.is_cancelled()
        {
            self.context.request_dropped(method, path, DropCause::Stop);
        }
    }
}

/// Requests in flight go straight to a gauge. As events, they would take every listener's lock
/// twice in each request.
#[derive(Clone, Debug)]
pub(super) struct RequestCounter {
    #[cfg(feature = "metrics")]
    gauge: metrics::Gauge,
}

impl RequestCounter {
    /// Counts nothing without the name of an `app`.
    #[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
    pub(super) fn new(app: Option<&'static str>) -> Self {
        Self {
            #[cfg(feature = "metrics")]
            gauge: app.map_or(
                metrics::Gauge::noop(),
                |app| metrics::gauge!("lifespan_requests_in_flight", "app" => app),
            ),
        }
    }
}

/// One request in flight, from [`ServerContext::count_request`]. Without the feature `metrics`, it
/// has no size and does nothing.
#[derive(Debug)]
#[must_use = "the request counts only while this lives"]
pub struct RequestGuard(#[allow(dead_code, reason = "only `metrics` reads it")] RequestCounter);

impl Drop for RequestGuard {
    #[inline]
    fn drop(&mut self) {
        #[cfg(feature = "metrics")]
        self.0.gauge.decrement(1);
    }
}
