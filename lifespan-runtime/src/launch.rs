//! Hands a plan to a supervisor, and turns its end into a `Result`.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture, join};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::call::caught;
use crate::control::Cause;
use crate::engine::{self, Launch};
use crate::error::Fault;
use crate::observe::{self, Wishes};
use crate::plan::{Given, Plan};
use crate::run::Run;
use crate::server::ServerSpec;
use crate::settings::Settings;
use crate::signals::Interest;
use crate::state::Reservation;
use crate::tracker::Ticket;
use crate::{Action, Error, Failure, FailureKind, Phase, entry, signals};

pub(crate) struct Setup {
    pub(crate) plan: Plan,
    pub(crate) given: Given,
    pub(crate) settings: Settings,
    pub(crate) wishes: Wishes,
    pub(crate) watch: Watch,
    pub(crate) servers: Vec<ServerSpec>,
}

/// What can begin the stop from outside.
pub(crate) enum Watch {
    Nothing,
    Signals,
    Future(BoxFuture<'static, ()>),
}

/// Begins the stop when it is dropped.
pub(crate) struct Supervised {
    pub(crate) run: Arc<Run>,
    pub(crate) ready: oneshot::Receiver<Ticket>,
    stopped: oneshot::Receiver<()>,
    supervisor: JoinHandle<()>,
}

impl Supervised {
    pub(crate) fn launch(setup: Setup) -> Self {
        let Setup { plan, given, mut settings, wishes, watch, servers } = setup;
        let bad_settings = settings.read_environment();
        let links = Reservation::new();
        let run = Run::new(plan, settings, wishes, links.0);
        // Even so the supervisor runs, to drop the inputs in order.
        for message in bad_settings {
            run.fail(None, Action::Configure, Fault::error(message));
        }

        let watchers = [watch.begin(&run), entry::watch(&run.control), observe::watch(&run)];
        let watcher = futures_util::future::join_all(watchers).map(drop).boxed();
        let (ready, is_ready) = oneshot::channel();
        let (stopped, has_stopped) = oneshot::channel();
        let launch = Launch { run: run.clone(), given, links, servers, watcher, ready, stopped };
        Self { run, ready: is_ready, stopped: has_stopped, supervisor: engine::spawn(launch) }
    }

    pub(crate) async fn finished(mut self) -> Result<(), Error> {
        let failures = self.failures().await;
        if failures.is_empty() { Ok(()) } else { Err(Error::new(self.run.plan.name(), failures)) }
    }

    /// The end of a run whose caller wanted more than a stop: a `Running`, or a body's value.
    pub(crate) async fn interrupted(mut self, phase: Phase) -> Error {
        let cause = self.run.control.interruption();
        let mut failures = self.failures().await;
        let fault = match cause {
            Some(Cause::Failure) => None,
            Some(Cause::Signal(signal)) => {
                let message = format!("was cancelled by {}", signal.name);
                Some(Fault::new(FailureKind::Signal(signal.number), message))
            }
            Some(Cause::Trigger) => {
                Some(Fault::new(FailureKind::Cancelled, "was cancelled by `stop_on`"))
            }
            _ => Some(Fault::new(FailureKind::Cancelled, "was cancelled by the stop")),
        };
        let failure = |fault| Failure { field: None, phase, action: Action::Run, fault };
        failures.splice(..0, fault.map(failure));
        Error::new(self.run.plan.name(), failures)
    }

    /// Waits for the fields that were kept past their turn, which the caller has now let go.
    pub(crate) async fn late_releases(&mut self) {
        let _ = timeout(self.run.settings.stop_timeout(), &mut self.supervisor).await;
    }

    async fn failures(&mut self) -> Vec<Failure> {
        self.ready.close();
        drop(self.ready.try_recv());
        if (&mut self.stopped).await.is_err() {
            self.run.fail(
                None,
                Action::Release,
                Fault::error("the runtime ended before the teardown"),
            );
        }
        let failures = self.run.journal.take_failures();
        // An `Err` would let a test that expects a failure pass for the wrong reason.
        if let Some(why) = self.run.lost_fault.get() {
            panic!("{why}");
        }
        failures
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.run.journal.close();
        self.run.control.stop(Cause::Requested);
    }
}

impl Watch {
    fn begin(self, run: &Arc<Run>) -> BoxFuture<'static, ()> {
        let (interest, trigger) = match self {
            Self::Nothing => (Interest::UnlessHandled, None),
            Self::Signals => (Interest::Always, None),
            Self::Future(trigger) => (Interest::Never, Some(trigger)),
        };
        let listening = signals::listen(run, interest).map_err(|error| {
            let fault = Fault::error(format!("cannot take signals: {error}"));
            run.fail(None, Action::Configure, fault);
        });
        let run = run.clone();
        let triggered = trigger.map(|trigger| async move {
            match caught(trigger.map(Ok)).await {
                Ok(()) => run.control.stop(Cause::Trigger),
                Err(fault) => run.fail(None, Action::Run, fault),
            }
        });
        join(OptionFuture::from(listening.ok()), OptionFuture::from(triggered)).map(drop).boxed()
    }
}
