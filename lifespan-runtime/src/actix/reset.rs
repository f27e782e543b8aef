//! Notices that a client has reset its HTTP/2 stream, which actix-http tells no handler.
//!
//! The one place where a reset shows is the request's body, which then gives an error even after
//! its end. Nothing wakes for that, so it is asked before each poll of the handler, and on a timer.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use actix_http::error::PayloadError;
use actix_http::{Payload, Request};
use actix_web::web::Bytes;
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

const ASK_EVERY: Duration = Duration::from_millis(250);

/// Chunks that may be read ahead of the handler, to see what is behind them.
const READ_AHEAD: usize = 4;

struct Shared {
    payload: Payload,
    ahead: VecDeque<Bytes>,
    /// The handler waits for the body: it will see a reset itself, and its waker must stay.
    awaited: bool,
}

/// Resolves once the stream of `request` has been reset.
pub(super) fn watch(request: &mut Request) -> impl Future<Output = ()> + use<> {
    let shared = Shared { payload: request.take_payload(), ahead: VecDeque::new(), awaited: false };
    let shared = Rc::new(RefCell::new(shared));
    let body = shared.clone();
    let body = stream::poll_fn(move |cx| body.borrow_mut().poll_next(cx));
    *request.payload() = Payload::Stream { payload: Box::pin(body) };

    async move {
        let ask = |_: &mut Context<'_>| {
            if shared.borrow_mut().is_reset() { Poll::Ready(()) } else { Poll::Pending }
        };
        while timeout(ASK_EVERY, poll_fn(ask)).await.is_err() {}
    }
}

impl Shared {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes, PayloadError>>> {
        if let Some(chunk) = self.ahead.pop_front() {
            return Poll::Ready(Some(Ok(chunk)));
        }
        let next = self.payload.poll_next_unpin(cx);
        self.awaited = next.is_pending();
        next
    }

    fn is_reset(&mut self) -> bool {
        while !self.awaited && self.ahead.len() < READ_AHEAD {
            match self.payload.poll_next_unpin(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Some(Ok(chunk))) => self.ahead.push_back(chunk),
                Poll::Ready(Some(Err(_))) => return true,
                Poll::Ready(None) | Poll::Pending => break,
            }
        }
        false
    }
}
