//! Work that a handle starts, and what becomes of a failure that nobody waits for.

use std::fmt::{self, Debug};
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::Either;
use tokio::runtime::{Builder, Runtime};
use tokio::task::{self, AbortHandle, JoinError};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};

use super::Origin;
use crate::base::tracker::Ticket;
use crate::report::{Event, Problem, Reporter, error_in};

type CallSite = &'static Location<'static>;

/// Only its blocking pool is used. A runtime waits for that when it is dropped, and this never is.
static NEVER_AWAITED: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread().build().expect("without drivers it asks nothing of the system")
});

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
pub struct JoinHandle<R: Debug>(task::JoinHandle<Unclaimed<R>>);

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
        self.0.poll_unpin(cx).map_ok(|mut result| result.output.take().expect("it is read once"))
    }
}

impl<R: Debug> Debug for JoinHandle<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinHandle").field(&self.0.id()).finish()
    }
}

/// What the work gave. tokio drops it unread if the [`JoinHandle`] is gone.
struct Unclaimed<R: Debug> {
    output: Option<R>,
    spawner: Spawner,
}

struct Spawner {
    site: CallSite,
    span: Span,
    reporter: Arc<Reporter>,
}

impl Spawner {
    /// A panic is reported at once, and still goes to the [`JoinHandle`].
    fn ended<R: Debug>(self, caught: std::thread::Result<R>) -> Unclaimed<R> {
        let output = caught.unwrap_or_else(|panic| {
            self.failed(&Problem::describe_panic(&*panic));
            resume_unwind(panic)
        });
        Unclaimed { output: Some(output), spawner: self }
    }

    fn failed(&self, error: &str) {
        self.span.in_scope(|| self.reporter.emit(Event::SpawnFailed { site: self.site, error }));
    }
}

impl<R: Debug> Drop for Unclaimed<R> {
    fn drop(&mut self) {
        self.output.iter().filter_map(error_in).for_each(|error| self.spawner.failed(&error));
    }
}

impl Origin {
    pub(super) fn spawn<F>(&self, site: CallSite, work: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Debug + Send> + Send + 'static,
    {
        let spawner = self.spawner(site);
        let work =
            AssertUnwindSafe(work).catch_unwind().in_current_span().map(|it| spawner.ended(it));
        self.launch(site, |ticket, of_run| {
            self.access().runtime.spawn(ticket.track(match of_run {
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
        let spawner = self.spawner(site);
        self.launch(site, |mut ticket, mut of_run| {
            self.access().runtime.spawn_blocking(move || {
                // A thread that has begun cannot be cut short.
                of_run.iter_mut().chain([&mut ticket]).for_each(|ticket| ticket.finished = true);
                let _tickets = (ticket, of_run);
                let caught = spawner.span.in_scope(|| catch_unwind(AssertUnwindSafe(work)));
                spawner.ended(caught)
            })
        })
    }

    pub(super) fn spawn_disposable<F>(
        &self,
        site: CallSite,
        work: F,
    ) -> JoinHandle<Option<F::Output>>
    where
        F: Future<Output: Debug + Send> + Send + 'static,
    {
        self.spawn(site, self.owner.stop.clone().run_until_cancelled_owned(work))
    }

    pub(super) fn spawn_disposable_blocking<R: Debug + Send + 'static>(
        &self,
        site: CallSite,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> JoinHandle<Option<R>> {
        let (runtime, span) = (self.access().runtime.clone(), Span::current());
        self.spawn_disposable(site, async move {
            let thread = NEVER_AWAITED.spawn_blocking(move || {
                let _context = runtime.enter();
                span.in_scope(work)
            });
            // Work that is still queued at the stop does not begin.
            let output = AbortOnDropHandle::new(thread).await;
            output.unwrap_or_else(|error| resume_unwind(error.into_panic()))
        })
    }

    fn spawner(&self, site: CallSite) -> Spawner {
        Spawner { site, span: Span::current(), reporter: self.reporter().clone() }
    }

    fn launch<R: Debug>(
        &self,
        site: CallSite,
        spawn: impl FnOnce(Ticket, Option<Ticket>) -> task::JoinHandle<Unclaimed<R>>,
    ) -> JoinHandle<R> {
        let label = self.label(site);
        JoinHandle(self.owner.spawned.launch(label, |ticket| match &self.owner.of_this_run {
            Some(tracker) => tracker.launch(label, |of_run| spawn(ticket, Some(of_run))),
            None => spawn(ticket, None),
        }))
    }
}
