//! A lifespan that is up, for callers who bring their own main loop or body.

use std::fmt;
use std::panic::{AssertUnwindSafe, resume_unwind};

use futures_util::FutureExt;

use crate::control::Cause;
use crate::error::{Fault, error_in};
use crate::journal::log_unreported;
use crate::launch::{Setup, Supervised};
use crate::tracker::Ticket;
use crate::{Action, Error, Handle, Lifespan, Link, Phase};

/// A started lifespan, from [`Builder::start`](crate::Builder::start).
///
/// Dropping it begins the stop without waiting for it.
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
    state: Handle<'static, A>,
    supervised: Supervised,
}

impl<A: Lifespan> Running<A> {
    pub(crate) async fn start(setup: Setup) -> Result<Self, Error> {
        Ok(Self::enter(setup).await?.0)
    }

    /// Until the ticket is dropped, the stop waits as it does for a request.
    async fn enter(setup: Setup) -> Result<(Self, Ticket), Error> {
        let mut supervised = Supervised::launch(setup);
        if let Ok(ticket) = (&mut supervised.ready).await
            && let Ok(state) = Link::<A>::new(supervised.run.slot, 0).handle()
        {
            return Ok((Self { state, supervised }, ticket));
        }
        Err(supervised.interrupted(Phase::Starting).await)
    }

    /// A handle to the whole state.
    ///
    /// Because this always works, a `Running` holds the state as a handle does. If the stop begins
    /// elsewhere, as when a task fails, the releases wait for [`shutdown`](Self::shutdown), up to
    /// the stop's deadline; so watch [`stopped`](Self::stopped).
    pub fn handle(&self) -> Handle<'_, A> {
        self.state.clone()
    }

    /// Resolves when any stop begins. It is cancel safe.
    pub async fn stopped(&self) {
        self.supervised.run.control.stopping.cancelled().await;
    }

    /// Stops, and waits until everything is released. The teardown goes on if this is dropped.
    pub async fn shutdown(self) -> Result<(), Error> {
        let supervised = self.let_go().await;
        supervised.run.control.stop(Cause::Requested);
        supervised.finished().await
    }

    async fn let_go(self) -> Supervised {
        let Self { state, mut supervised } = self;
        let overstayed = supervised.run.board.phase() >= Phase::Releasing;
        drop(state);
        if overstayed {
            supervised.late_releases().await;
        }
        supervised
    }

    /// Starts, runs `body` as the lifespan's one request, and stops.
    pub(crate) async fn job<R: fmt::Debug>(
        mut setup: Setup,
        body: impl AsyncFnOnce(Handle<'_, A>) -> R,
    ) -> Result<R, Error> {
        setup.settings.is_job = true;
        let (running, ticket) = Self::enter(setup).await?;
        let run = &running.supervised.run;
        let guarded = async {
            tokio::select! {
                biased;
                output = body(running.state.clone()) => Some(output),
                () = run.control.interrupted.cancelled() => None,
                () = run.gate.out_of_time.cancelled() => None,
            }
        };
        let ended = AssertUnwindSafe(guarded).catch_unwind().await;
        if let Ok(Some(output)) = &ended
            && let Some(error) = error_in(output)
        {
            run.journal.record_if_others(run.failure(None, Action::Run, Fault::error(error)));
        }
        drop(ticket);
        match ended {
            Ok(Some(output)) => running.shutdown().await.map(|()| output),
            Ok(None) => {
                // Any other cause cancels the body at once, and is reported in its place.
                let was_given_time = run.control.cause() == Some(Cause::Requested);
                if was_given_time && run.gate.out_of_time.is_cancelled() {
                    run.fail(None, Action::Run, run.control.out_of_time(""));
                }
                Err(running.let_go().await.interrupted(Phase::Ready).await)
            }
            Err(panic) => {
                if let Err(error) = running.shutdown().await {
                    error.failures().iter().for_each(log_unreported);
                }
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
