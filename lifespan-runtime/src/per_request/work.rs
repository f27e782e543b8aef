//! An acquire or a release that its request polls, and that goes on if the request is dropped.
//!
//! A task for each would cost every request two spawns, and under actix-web four trips between
//! threads. This spawns one only when nobody is left to poll the work.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime;

use crate::base::tracker::{Label, Ticket};
use crate::report::FieldId;
use crate::state::Access;

/// Gives whether the work succeeded. Dropping this before its end moves the work into a task.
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

    /// Says that the drop is meant.
    pub(super) fn detach(self) {}
}

impl Future for Work {
    type Output = bool;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<bool> {
        // Taken out, so that work which panics is not spawned afterwards.
        let mut work = self.0.take().expect("polled after completion");
        let polled = work.poll_unpin(cx);
        self.0 = polled.is_pending().then_some(work);
        polled
    }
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
