//! Bounds the wait for a client that has stopped in the middle of a message.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Sleep, sleep};

/// An HTTP/2 library asks for a response's next piece once the client has room for the last. With
/// pieces no larger than this, a client that reads slowly can be told from one that has stopped.
pub(crate) const HTTP2_PIECE: usize = 64 * 1024;

/// Measures how long a read or a write has been pending. It allocates a timer only meanwhile.
#[derive(Default)]
pub(super) struct Stall(Option<Pin<Box<Sleep>>>);

impl Stall {
    /// Passes `progress` on, or fails once it has been pending for all of `limit`.
    pub(super) fn bound<T>(
        &mut self,
        limit: Duration,
        progress: Poll<T>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<T>> {
        if progress.is_ready() {
            self.0 = None;
            return progress.map(Ok);
        }
        let timer = self.0.get_or_insert_with(|| Box::pin(sleep(limit)));
        timer.as_mut().poll(cx).map(|()| {
            Err(io::Error::new(ErrorKind::TimedOut, format!("the client stalled for {limit:?}")))
        })
    }
}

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
