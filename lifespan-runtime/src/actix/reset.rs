//! Notices that a client has reset its HTTP/2 stream, which actix-http tells no handler.
//!
//! The one place where a reset shows is the request's body, which then gives an error even after
//! its end. Nothing wakes for that, so it is asked at each poll, and on a timer.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use actix_http::error::PayloadError;
use actix_http::{Payload, Request};
use actix_web::web::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

const ASK_EVERY: Duration = Duration::from_millis(250);

/// Bytes that may be read ahead of the handler, to see what is behind them. It is actix-web's own
/// limit for a body that is taken whole.
const READ_AHEAD: usize = 256 * 1024;

/// The same for all streams of a connection. Reading gives the client room to send more, so
/// HTTP/2's window does not bound this.
const CONNECTION_READ_AHEAD: usize = 1024 * 1024;

struct WatchedPayload {
    payload: Payload,
    ahead: BytesMut,
    connection_ahead: Rc<Cell<usize>>,
    /// The waker of whoever last read the body. The payload keeps one waker, and it must stay this
    /// one.
    reader: Waker,
}

/// Resolves once the stream of `request` has been reset.
pub(super) fn watch(
    request: &mut Request,
    connection_ahead: Rc<Cell<usize>>,
) -> impl Future<Output = ()> + use<> {
    let (payload, reader) = (request.take_payload(), Waker::noop().clone());
    let shared = Rc::new(RefCell::new(WatchedPayload {
        payload,
        ahead: BytesMut::new(),
        connection_ahead,
        reader,
    }));
    let body = shared.clone();
    let body = stream::poll_fn(move |cx| body.borrow_mut().poll_next(cx));
    *request.payload() = Payload::Stream { payload: Box::pin(body) };

    async move {
        let ask = |_: &mut Context<'_>| {
            let wanted = Rc::strong_count(&shared) > 1;
            if shared.borrow_mut().is_reset(wanted) { Poll::Ready(()) } else { Poll::Pending }
        };
        while timeout(ASK_EVERY, poll_fn(ask)).await.is_err() {}
    }
}

impl WatchedPayload {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes, PayloadError>>> {
        if !self.ahead.is_empty() {
            return Poll::Ready(Some(Ok(self.take_ahead())));
        }
        self.reader.clone_from(cx.waker());
        self.payload.poll_next_unpin(cx)
    }

    fn take_ahead(&mut self) -> Bytes {
        self.connection_ahead.set(self.connection_ahead.get() - self.ahead.len());
        std::mem::take(&mut self.ahead).freeze()
    }

    /// One frame is always allowed, or a full connection would hide the resets of its other streams.
    fn may_read_ahead(&self) -> bool {
        self.ahead.is_empty()
            || (self.ahead.len() <= READ_AHEAD
                && self.connection_ahead.get() <= CONNECTION_READ_AHEAD)
    }

    /// A body that is not `wanted` is thrown away, or it would fill the connection's window.
    fn is_reset(&mut self, wanted: bool) -> bool {
        while !wanted || self.may_read_ahead() {
            match self.payload.poll_next_unpin(&mut Context::from_waker(&self.reader)) {
                Poll::Ready(Some(Ok(chunk))) if wanted => {
                    self.connection_ahead.set(self.connection_ahead.get() + chunk.len());
                    self.ahead.extend_from_slice(&chunk);
                }
                Poll::Ready(Some(Ok(_))) => {}
                Poll::Ready(Some(Err(_))) => return true,
                Poll::Ready(None) | Poll::Pending => break,
            }
        }
        false
    }
}

impl Drop for WatchedPayload {
    fn drop(&mut self) {
        self.take_ahead();
    }
}
