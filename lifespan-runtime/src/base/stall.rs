//! Bounds the wait for a client that has stopped in the middle of a message.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Sleep, sleep};

/// Measures how long a read or a write has been pending. It allocates a timer only meanwhile.
#[derive(Default)]
pub(crate) struct Stall(Option<Pin<Box<Sleep>>>);

impl Stall {
    /// Passes `progress` on, or fails once it has been pending for all of `limit`.
    pub(crate) fn bound<T>(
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
