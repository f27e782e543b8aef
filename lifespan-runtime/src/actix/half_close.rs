//! Tells an HTTP/1 client that has only closed its sending side from one that has left.
//!
//! Both look the same until something is sent: the machine of a client that has left answers with a
//! reset. Every response begins with the same bytes, so those are sent while the handler still
//! runs, and are left out when the response comes.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep};

use crate::http::connection::Transport;

/// Sent a byte at a time, since each TCP proxy on the way needs more writes to pass a reset on.
const RESPONSE_BEGINS: &[u8] = b"HTTP/1.";

/// No waker hears of the reset, so it is asked for at growing intervals.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Once a response has begun, only its own bytes can be sent. If it has none for this long after
/// the client's close, the client is taken to have left.
const QUIET: Duration = Duration::from_secs(1);

/// A connection's transport, shared by actix-http and [`client_left`](Self::client_left).
#[derive(Clone)]
pub(super) struct SharedTransport(Rc<RefCell<State>>);

struct State {
    transport: Transport,
    client_closed: bool,
    written_since_close: bool,
    /// actix-http holds no bytes that it has yet to write.
    flushed: bool,
    /// How much of the next response has been sent already.
    sent_early: usize,
}

impl SharedTransport {
    pub(super) fn new(transport: Transport) -> Self {
        Self(Rc::new(RefCell::new(State {
            transport,
            client_closed: false,
            written_since_close: false,
            flushed: true,
            sent_early: 0,
        })))
    }

    /// Resolves once the client is known to have left. Poll it right after the connection, since
    /// it registers no waker for the client's close.
    pub(super) async fn client_left(&self, answering: &Cell<bool>) {
        poll_fn(|_| if self.0.borrow().client_closed { Poll::Ready(()) } else { Poll::Pending })
            .await;
        // Boxed, so that a connection does not carry room for the timer all its life.
        Box::pin(self.until_reset(answering)).await;
    }

    async fn until_reset(&self, answering: &Cell<bool>) {
        let (closed, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let test = |cx: &mut Context<'_>| self.0.borrow_mut().test(answering.get(), cx);
            if poll_fn(|cx| Poll::Ready(matches!(test(cx), Poll::Ready(Err(_))))).await {
                return;
            }
            if !self.0.borrow().written_since_close && closed.elapsed() >= QUIET {
                return;
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 4);
        }
    }
}

impl State {
    /// Fails if the client has answered anything that was sent with a reset.
    fn test(&mut self, answering: bool, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.flushed {
            // actix-http is waiting to write, and so will hear of a reset itself.
            self.written_since_close = true;
            return Poll::Pending;
        }
        if answering && let Some(&byte) = RESPONSE_BEGINS.get(self.sent_early) {
            self.sent_early += ready!(Pin::new(&mut self.transport).poll_write(cx, &[byte]))?;
            self.written_since_close = true;
            ready!(Pin::new(&mut self.transport).poll_flush(cx))?;
        }
        // Writing nothing is the portable way to ask a socket for its error.
        Pin::new(self.transport.below_tls()).poll_write(cx, &[]).map_ok(drop)
    }

    /// Notes a write of `length` bytes, and gives how many of them have been sent already.
    fn skip(&mut self, length: usize) -> usize {
        (self.flushed, self.written_since_close) = (false, self.client_closed);
        let skipped = self.sent_early.min(length);
        self.sent_early -= skipped;
        skipped
    }
}

impl AsyncRead for SharedTransport {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (mut state, room) = (self.0.borrow_mut(), buf.remaining());
        ready!(Pin::new(&mut state.transport).poll_read(cx, buf))?;
        state.client_closed |= room > 0 && buf.remaining() == room;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for SharedTransport {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.0.borrow_mut();
        match state.skip(buf.len()) {
            0 => Pin::new(&mut state.transport).poll_write(cx, buf),
            skipped => Poll::Ready(Ok(skipped)),
        }
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut state = self.0.borrow_mut();
        match state.skip(bufs.iter().map(|buf| buf.len()).sum()) {
            0 => Pin::new(&mut state.transport).poll_write_vectored(cx, bufs),
            skipped => Poll::Ready(Ok(skipped)),
        }
    }

    fn is_write_vectored(&self) -> bool {
        self.0.borrow().transport.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut state = self.0.borrow_mut();
        let flushed = Pin::new(&mut state.transport).poll_flush(cx);
        state.flushed = flushed.is_ready();
        flushed
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut state = self.0.borrow_mut();
        state.flushed = false;
        Pin::new(&mut state.transport).poll_shutdown(cx)
    }
}
