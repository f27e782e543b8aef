//! Closes a socket without losing what was last written to it.
//!
//! The kernel answers bytes that nobody will read with a reset, and throws away what it has not yet
//! delivered. So while the client may still send, we go on reading (RFC 9112, section 9.6).

use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::ReadBuf;
use tokio::time::{Instant, Sleep, sleep};

use super::drive::MOMENT;
use crate::server::Socket;

const LONGEST: Duration = Duration::from_secs(30);

pub(super) struct Linger {
    quiet: Pin<Box<Sleep>>,
    latest: Instant,
}

impl Linger {
    pub(super) fn new() -> Self {
        Self { quiet: Box::pin(sleep(MOMENT)), latest: Instant::now() + LONGEST }
    }

    /// Ready once the client has closed its side, or has been quiet for a moment.
    pub(super) fn poll(&mut self, socket: &mut dyn Socket, cx: &mut Context<'_>) -> Poll<()> {
        while let Poll::Ready(more) = discard(socket, cx) {
            let now = Instant::now();
            if !more || now >= self.latest {
                return Poll::Ready(());
            }
            self.quiet.as_mut().reset(now + MOMENT);
        }
        self.quiet.as_mut().poll(cx)
    }
}

/// Reads and forgets. Gives `false` at the end of the stream.
pub(super) fn discard(socket: &mut dyn Socket, cx: &mut Context<'_>) -> Poll<bool> {
    let mut space = [MaybeUninit::uninit(); 16 * 1024];
    let mut space = ReadBuf::uninit(&mut space);
    let read = Pin::new(socket).poll_read(cx, &mut space);
    read.map(|read| read.is_ok() && !space.filled().is_empty())
}
