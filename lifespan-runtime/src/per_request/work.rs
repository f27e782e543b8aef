//! An acquire or a release, which goes on whatever becomes of its request.
//!
//! The request polls it once, and it gets a task only if it has to wait. The request must not poll
//! it further: a future in a `select!` may be kept but not polled, and an actix-web worker may be
//! blocked by another handler.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime;

use crate::base::tracker::{Label, Ticket};
use crate::report::FieldId;
use crate::state::Access;

/// Dropping this before its end moves the work into a task.
pub(super) struct Work(Option<Unfinished>);

struct Unfinished {
    // First, so that what it holds is free by the time the stop hears of its end.
    future: BoxFuture<'static, bool>,
    ticket: Ticket,
    runtime: runtime::Handle,
}

impl Work {
    /// The stop waits for it, and names `field` if it overruns.
    pub(super) fn new(
        access: &Arc<Access>,
        field: FieldId,
        future: BoxFuture<'static, bool>,
    ) -> Self {
        let ticket = access.per_request.ticket(Label::of(field));
        Self(Some(Unfinished { future, ticket, runtime: access.runtime.clone() }))
    }

    /// For work during which there is no value to lose. The stop waits for it too, but may cancel
    /// it without failing the run.
    pub(super) fn without_value(mut self) -> Self {
        self.0.iter_mut().for_each(|work| work.ticket.finished = true);
        self
    }

    /// Polls it here, and if it has to wait, awaits its task.
    pub(super) async fn run(mut self) -> bool {
        let ended = self.poll_once().await;
        match self.0.take() {
            Some(work) => work.runtime.clone().spawn(work).await.unwrap_or(false),
            None => ended == Poll::Ready(true),
        }
    }

    /// Polls it here, and leaves the rest to a task.
    pub(super) async fn begin(mut self) {
        let _ = self.poll_once().await;
    }

    async fn poll_once(&mut self) -> Poll<bool> {
        // Taken out, so that work which panics is not spawned afterwards.
        let mut work = self.0.take().expect("it is polled here only once");
        let polled = poll_fn(|cx| Poll::Ready(work.poll_unpin(cx))).await;
        self.0 = polled.is_pending().then_some(work);
        polled
    }

    /// Says that the drop is meant.
    pub(super) fn detach(self) {}
}

impl Drop for Work {
    fn drop(&mut self) {
        if let Some(work) = self.0.take() {
            work.runtime.clone().spawn(work);
        }
    }
}

impl Future for Unfinished {
    type Output = bool;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<bool> {
        let Self { future, ticket, runtime } = &mut *self;
        if ticket.poll_cancelled(cx).is_ready() {
            return Poll::Ready(false);
        }
        // The request may be on another runtime, which could end before the work's timers and
        // sockets are done with.
        let _runtime = runtime.enter();
        let succeeded = ready!(future.poll_unpin(cx));
        ticket.finished = true;
        Poll::Ready(succeeded)
    }
}
