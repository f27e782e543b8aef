//! Work that a handle starts, and what becomes of a failure that nobody waits for.

use std::fmt::{self, Debug};
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::Either;
use tokio::task::{self, AbortHandle, JoinError};
use tracing::{Instrument, Span};

use super::Origin;
use crate::error::{Fault, error_in};
use crate::journal::alert;
use crate::tracker::Ticket;

type CallSite = &'static Location<'static>;

/// The result of [`Handle::spawn`](crate::Handle::spawn) or `spawn_blocking`, to await like tokio's.
///
/// Dropping it lets the work go on. If the work then gives an `Err`, that is logged with the place
/// where it was spawned.
///
/// ```
/// # use lifespan::{Handle, lifespan};
/// # #[lifespan] struct App {}
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// # App::builder().scope(async |app| {
/// let parsed = Handle::spawn(&app, async |_| "80".parse::<u16>());
/// assert_eq!(parsed.await.unwrap(), Ok(80));
///
/// let endless = Handle::spawn(&app, async |_| std::future::pending::<()>().await);
/// assert!(!endless.is_finished());
/// endless.abort();
/// assert!(endless.await.unwrap_err().is_cancelled());
/// # }).await }
/// ```
pub struct JoinHandle<R: Debug>(task::JoinHandle<Unread<R>>);

impl<R: Debug> JoinHandle<R> {
    /// Cancels the work, which is no failure. Blocking work that has begun cannot be cancelled.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// A way to cancel the work without this value.
    pub fn abort_handle(&self) -> AbortHandle {
        self.0.abort_handle()
    }

    /// Whether the work has ended.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl<R: Debug> Future for JoinHandle<R> {
    type Output = Result<R, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_unpin(cx).map_ok(|mut unread| unread.output.take().expect("it is read once"))
    }
}

impl<R: Debug> Debug for JoinHandle<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What the work gave. tokio drops it unread if the [`JoinHandle`] is gone.
#[derive(Debug)]
struct Unread<R: Debug> {
    output: Option<R>,
    site: CallSite,
    span: Span,
}

impl<R: Debug> Unread<R> {
    /// A panic is logged at once, and still goes to the [`JoinHandle`].
    fn new(caught: std::thread::Result<R>, site: CallSite) -> Self {
        let output = caught.unwrap_or_else(|panic| {
            log_failure(site, &Fault::describe_panic(&*panic));
            resume_unwind(panic)
        });
        Self { output: Some(output), site, span: Span::current() }
    }
}

impl<R: Debug> Drop for Unread<R> {
    fn drop(&mut self) {
        if let Some(error) = self.output.as_ref().and_then(error_in) {
            self.span.in_scope(|| log_failure(self.site, &error));
        }
    }
}

fn log_failure(site: CallSite, error: &str) {
    let on_stderr = format!("the work spawned at {site} failed: {error}");
    alert!(error, { %site, error }, "spawned work failed", on_stderr);
}

impl Origin {
    pub(super) fn spawn<F>(&self, site: CallSite, work: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Debug + Send> + Send + 'static,
    {
        let work = AssertUnwindSafe(work).catch_unwind().map(move |it| Unread::new(it, site));
        let work = work.in_current_span();
        self.launch(site, |ticket, of_run| {
            self.run().runtime.spawn(ticket.track(match of_run {
                Some(of_run) => Either::Left(of_run.track(work)),
                None => Either::Right(work),
            }))
        })
    }

    pub(super) fn spawn_blocking<R: Debug + Send + 'static>(
        &self,
        site: CallSite,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> JoinHandle<R> {
        let span = Span::current();
        self.launch(site, |mut ticket, mut of_run| {
            self.run().runtime.spawn_blocking(move || {
                // A thread that has begun cannot be cut short.
                of_run.iter_mut().chain([&mut ticket]).for_each(|ticket| ticket.finished = true);
                let _tickets = (ticket, of_run);
                let _span = span.entered();
                Unread::new(catch_unwind(AssertUnwindSafe(work)), site)
            })
        })
    }

    fn launch<R: Debug>(
        &self,
        site: CallSite,
        spawn: impl FnOnce(Ticket, Option<Ticket>) -> task::JoinHandle<Unread<R>>,
    ) -> JoinHandle<R> {
        let label = self.label(site);
        JoinHandle(self.owner.spawned.launch(label, |ticket| match &self.owner.of_this_run {
            Some(tracker) => tracker.launch(label, |of_run| spawn(ticket, Some(of_run))),
            None => spawn(ticket, None),
        }))
    }
}
