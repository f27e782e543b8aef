//! A lifespan that is up, for callers who bring their own main loop or body.

use std::fmt;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;

use futures_util::FutureExt;

use super::supervisor::Supervisor;
use crate::base::tracker::Ticket;
use crate::report::{Action, Cause, Error, Phase, Problem, error_in};
use crate::state::{Handle, Lifespan, Link, Newest};

/// A started lifespan, from [`Builder::start`](crate::Builder::start).
///
/// Dropping it begins the stop without waiting for it. A test's runtime ends before that stop does,
/// so a test's fixture should be a `testing::Fixture`, whose drop waits.
///
/// ```
/// use lifespan::{Handle, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[input]
///     port: u16,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let running = App::builder(80).start().await?;
/// assert_eq!(*running.handle().port(), 80);
///
/// Handle::request_stop(&running.handle());
/// running.stopped().await;
/// running.shutdown().await
/// # }
/// ```
#[must_use = "dropping a `Running` stops it"]
pub struct Running<A: Lifespan> {
    // First, so that it is let go before the stop begins.
    state: Arc<Newest<A>>,
    supervisor: Supervisor,
}

impl<A: Lifespan> Running<A> {
    pub(super) async fn start(supervisor: Supervisor) -> Result<Self, Error> {
        Ok(Self::enter(supervisor).await?.0)
    }

    /// Until the ticket is dropped, the stop waits as it does for a request.
    async fn enter(mut supervisor: Supervisor) -> Result<(Self, Ticket), Error> {
        if let Ok(ticket) = (&mut supervisor.engine.ready).await
            && let Ok(state) = Link::<A>::new(supervisor.slot, 0).handle()
        {
            return Ok((Self { state: Newest::new(state), supervisor }, ticket));
        }
        Err(supervisor.interrupted(Phase::Starting).await)
    }

    /// A handle to the whole state, with the newest values.
    ///
    /// Because this always works, a `Running` holds the state as a handle does. If the stop begins
    /// elsewhere, as when a task fails, the releases wait for [`shutdown`](Self::shutdown), up to
    /// the stop's deadline; so watch [`stopped`](Self::stopped).
    pub fn handle(&self) -> Handle<'_, A> {
        self.state.get()
    }

    /// Resolves when any stop begins. It is cancel safe.
    pub async fn stopped(&self) {
        self.supervisor.reporter.control.stopping.cancelled().await;
    }

    /// Stops, and waits until everything is released. The teardown goes on if this is dropped.
    pub async fn shutdown(self) -> Result<(), Error> {
        let supervisor = self.let_go().await;
        supervisor.reporter.control.stop(Cause::Requested);
        supervisor.finished().await
    }

    #[cfg(feature = "testing")]
    pub(crate) fn is_stopping(&self) -> bool {
        self.supervisor.reporter.control.is_stopping()
    }

    async fn let_go(self) -> Supervisor {
        let Self { state, mut supervisor } = self;
        let overstayed = supervisor.reporter.phase() >= Phase::Releasing;
        drop(state);
        if overstayed {
            supervisor.late_releases().await;
        }
        supervisor
    }

    /// Starts, runs `body` as the lifespan's one request, and stops.
    pub(super) async fn job<R: fmt::Debug>(
        supervisor: Supervisor,
        body: impl AsyncFnOnce(Handle<'_, A>) -> R,
    ) -> Result<R, Error> {
        let (running, ticket) = Self::enter(supervisor).await?;
        let Supervisor { reporter, engine, .. } = &running.supervisor;
        let guarded = async {
            tokio::select! {
                biased;
                output = body(running.handle()) => Some(output),
                () = reporter.control.interrupted.cancelled() => None,
                () = engine.out_of_time.cancelled() => None,
            }
        };
        let ended = AssertUnwindSafe(guarded).catch_unwind().await;
        if let Ok(Some(output)) = &ended
            && let Some(error) = error_in(output)
        {
            reporter.body_failed(Problem::error(error));
        }
        drop(ticket);
        match ended {
            Ok(Some(output)) => running.shutdown().await.map(|()| output),
            Ok(None) => {
                // Any other cause cancels the body at once, and is reported in its place.
                let was_given_time = reporter.control.cause() == Some(Cause::Requested);
                if was_given_time && engine.out_of_time.is_cancelled() {
                    reporter.fail(None, Action::Run, reporter.control.out_of_time(""));
                }
                Err(running.let_go().await.interrupted(Phase::Ready).await)
            }
            Err(panic) => {
                // The supervisor's drop shows the failures that nobody will get.
                let mut supervisor = running.let_go().await;
                supervisor.reporter.control.stop(Cause::Requested);
                supervisor.stopped().await;
                drop(supervisor);
                resume_unwind(panic)
            }
        }
    }
}

impl<A: Lifespan> fmt::Debug for Running<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Running<{}>", std::any::type_name::<A>())
    }
}
