//! `#[per_request]` fields for a framework that this library does not know.

use std::io;
use std::task::{Context, Poll};

use super::ServerContext;
use crate::per_request::upload::{ReadAhead, Source};
use crate::per_request::{PerRequest, RequestScope};
use crate::state::{Contains, Link, RequestKey, Unavailable};

impl ServerContext {
    /// A new scope for one request, or `None` if the state has no use for one. Put a clone where
    /// handlers find it, and run the handler inside [`RequestScope::around`].
    #[inline]
    pub fn request_scope(&self) -> Option<RequestScope> {
        self.0.needs_request_scope.then(RequestScope::new)
    }
}

impl RequestScope {
    /// The value of a `#[per_request]` field, chosen by the type that the result is given:
    /// `let tx: app::Tx = scope.per_request(link, head).await?`.
    ///
    /// `head` is called only if the field's `acquire` mentions `request`. A framework with other
    /// types copies what it has into those of `http` 1. The value is acquired at once, so read a
    /// request's body first, or a slow client holds the value while it sends.
    pub fn per_request<'a, K: RequestKey, A: Contains<K::State>>(
        &'a self,
        link: Link<A>,
        head: impl FnOnce() -> http::request::Parts,
    ) -> impl Future<Output = Result<PerRequest<'a, K>, Unavailable>> {
        Self::lend(Some(self.clone()), link.project(), None::<ReadAhead<NoBody>>, head)
    }
}

/// Names the type of a body that is never waited for.
struct NoBody;

impl Source for NoBody {
    type Piece = ();

    fn poll_piece(&mut self, _: &mut Context<'_>) -> Poll<Option<()>> {
        Poll::Ready(None)
    }

    fn data((): &()) -> Option<&[u8]> {
        None
    }

    fn piece(_: io::Result<Vec<u8>>) {}
}
