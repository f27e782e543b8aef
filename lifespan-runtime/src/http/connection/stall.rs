//! How a stall is noticed in a request's body, and in a response over HTTP/2.

use std::io;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::base::stall::Stall;

/// An HTTP/2 library asks for a response's next piece once the client has room for the last. With
/// pieces no larger than this, a client that reads slowly can be told from one that has stopped.
pub(crate) const HTTP2_PIECE: usize = 64 * 1024;

/// Limits pauses in a request's body that declares its length. One that does not is a stream, as in
/// gRPC, and may be quiet for as long as it likes.
pub(crate) struct UploadTimer {
    limit: Duration,
    /// `None` once it has failed.
    stall: Option<Stall>,
}

impl UploadTimer {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { limit, stall: Some(Stall::default()) }
    }

    /// Passes the body's `next` piece on. A stall is one error and then the end, as a disconnect is,
    /// so that a reader that skips errors does not spin.
    pub(crate) fn bound<T, E: From<io::Error>>(
        &mut self,
        next: Poll<Option<Result<T, E>>>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<T, E>>> {
        let Some(stall) = &mut self.stall else { return Poll::Ready(None) };
        Poll::Ready(ready!(stall.bound(self.limit, next, cx)).unwrap_or_else(|stalled| {
            self.stall = None;
            Some(Err(stalled.into()))
        }))
    }
}
