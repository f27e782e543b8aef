//! All that a server can reach of its run.

use std::fmt;
use std::sync::Arc;

use tokio::runtime;

use super::ServerControl;
use super::requests::RequestCounter;
use crate::base::Stop;
use crate::base::tracker::{Label, Ticket};
use crate::report::{Action, BoxError, Health, Problem, Reporter};
use crate::step::caught;

/// A server's view of its run: the signals of the stop, tasks that the stop waits for, health, and
/// where to report. It is cheap to clone. The [module](crate::server) has an example.
#[derive(Clone)]
pub struct ServerContext(pub(super) Arc<ContextParts>);

#[derive(Clone)]
pub(super) struct ContextParts {
    pub(super) reporter: Arc<Reporter>,
    pub(super) control: ServerControl,
    pub(super) requests: RequestCounter,
    pub(super) needs_request_scope: bool,
    pub(super) only_probes: bool,
    #[cfg(feature = "_http")]
    pub(super) accept: super::AcceptSettings,
    runtime: runtime::Handle,
}

/// Makes the stop wait until it is dropped; see [`ServerContext::track`].
#[must_use = "the stop waits only while this lives"]
pub struct WorkGuard(#[allow(dead_code, reason = "kept for its drop")] Ticket);

impl ServerContext {
    /// Call it on the run's own runtime. Probes are not counted among the requests in flight.
    pub(crate) fn new(
        reporter: Arc<Reporter>,
        control: ServerControl,
        only_probes: bool,
        needs_request_scope: bool,
    ) -> Self {
        let requests = RequestCounter::new((!only_probes).then_some(reporter.name));
        let runtime = runtime::Handle::current();
        Self(Arc::new(ContextParts {
            reporter,
            control,
            requests,
            needs_request_scope,
            only_probes,
            #[cfg(feature = "_http")]
            accept: Default::default(),
            runtime,
        }))
    }

    /// The same context, for a listener that has settings.
    #[cfg(feature = "_http")]
    pub(crate) fn accepting(&self, accept: super::AcceptSettings) -> Self {
        Self(Arc::new(ContextParts { accept, ..ContextParts::clone(&self.0) }))
    }

    /// Fires when readiness turns to 503. Go on serving, but ask clients to move away.
    pub fn draining(&self) -> Stop {
        Stop::new(&self.0.control.draining)
    }

    /// Fires after the drain. Stop accepting, and end each connection after the requests it has.
    pub fn closing(&self) -> Stop {
        Stop::new(&self.0.control.closing)
    }

    /// Fires after the last release. A server that has runtimes of its own keeps them until then,
    /// because a socket that a handler opened for a pool works only as long as its runtime does.
    pub fn ended(&self) -> Stop {
        Stop::new(&self.0.control.ended)
    }

    /// Runs a connection on the run's runtime. The stop waits for it, and drops it when the
    /// requests' time is up. A panic in it ends only this task.
    pub fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) {
        self.0.control.connections.spawn(&self.0.runtime, Label::default(), connection);
    }

    /// [`spawn`](Self::spawn) in the current `LocalSet`.
    ///
    /// # Panics
    ///
    /// Outside a `LocalSet`, as `tokio::task::spawn_local` does.
    pub fn spawn_local(&self, connection: impl Future<Output = ()> + 'static) {
        self.0.control.connections.spawn_local(Label::default(), connection);
    }

    /// For work in a task that a framework spawns itself. The stop waits for the guard's drop, but
    /// cannot cancel that task, so make it end when its connection's task does.
    pub fn track(&self) -> WorkGuard {
        WorkGuard(self.0.control.connections.ticket(Label::default()))
    }

    /// The health as it was last seen, for liveness. It runs no checks.
    pub fn health(&self) -> Health {
        self.0.reporter.health()
    }

    /// The health after a round of checks, for readiness. Callers share rounds.
    pub async fn checked_health(&self) -> Health {
        self.0.reporter.checked_health().await
    }

    /// Fails the run with `error`, and begins the stop.
    pub fn fail(&self, error: impl Into<BoxError>) {
        self.0.reporter.fail(None, Action::Serve, Problem::error(error));
    }

    /// Awaits `work`, and fails the run if it gives an error or panics.
    pub async fn supervise(&self, work: impl Future<Output = Result<(), BoxError>>) {
        if let Err(problem) = caught(work).await {
            self.0.reporter.fail(None, Action::Serve, problem);
        }
    }
}

impl fmt::Debug for ServerContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerContext").finish_non_exhaustive()
    }
}

impl fmt::Debug for WorkGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkGuard").finish_non_exhaustive()
    }
}
