//! Ends a response whose client does not read it.
//!
//! hyper does not poll a response's body while the client has no room for more, so the body cannot
//! keep a timer. It leaves a time with its task instead, which then ends. On HTTP/2 that resets one
//! stream, and on HTTP/1 it closes the connection.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::time::{Instant, Sleep, sleep_until};

thread_local! {
    /// That of the [`Limited`] which is being polled. At other times nothing reads it.
    static RESET_AT: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Among a response's extensions: when to give it up, if it is still being sent.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "tonic"), allow(dead_code))]
pub(crate) struct EndBy(pub(crate) Instant);

/// Sets or clears the limit of the task that is being polled.
pub(super) fn reset_at(time: Option<Instant>) {
    RESET_AT.set(time);
}

pub(super) fn limited(stream: impl Future<Output = ()>) -> impl Future<Output = ()> {
    Limited { stream, limit: None, timer: None }
}

pin_project_lite::pin_project! {
    struct Limited<F> {
        #[pin]
        stream: F,
        limit: Option<Instant>,
        timer: Option<Pin<Box<Sleep>>>,
    }
}

impl<F: Future<Output = ()>> Future for Limited<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        RESET_AT.set(*this.limit);
        if this.stream.poll(cx).is_ready() {
            return Poll::Ready(());
        }
        *this.limit = RESET_AT.get();
        let Some(limit) = *this.limit else { return Poll::Pending };
        let timer = this.timer.get_or_insert_with(|| Box::pin(sleep_until(limit)));
        if timer.deadline() != limit {
            timer.as_mut().reset(limit);
        }
        timer.as_mut().poll(cx)
    }
}
