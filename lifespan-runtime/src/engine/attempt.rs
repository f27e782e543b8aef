//! One attempt to bring a field up, and everything that it leaves to be taken down.
//!
//! All progress is kept in the struct, so each method may be cancelled at any point, and
//! [`Attempt::settle`] and [`Attempt::release`] will still unwind exactly what happened.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tracing::{Instrument, Span};

use super::budget::{GRACE, Limit};
use super::host::{Event, Host};
use super::job::Job;
use crate::call::{self, Called, drop_caught, on_thread};
use crate::error::Fault;
use crate::journal::{log, log_setback, log_step, step_span, to_stderr};
use crate::plan::{Args, Code, Node, NodeId, Release, Role, Value};
use crate::run::Run;
use crate::state::Cell;
use crate::{Action, FailureKind};

/// How often a step that is still running is logged.
const SLOW: Duration = Duration::from_secs(5);

pub(super) type Failed = (Action, Fault);

pub(super) struct Attempt {
    /// The value, until it is published and again once it is reclaimed.
    pub(super) cell: Option<Arc<dyn Cell>>,
    /// Whether the field's release is still to be run.
    pub(super) owes_release: bool,
    host: Option<Host>,
    acquiring: bool,
    job: Option<Job>,
    pub(super) reporter: Reporter,
}

/// Where an attempt's failures go.
#[derive(Clone)]
pub(super) struct Reporter {
    pub(super) run: Arc<Run>,
    pub(super) id: NodeId,
    /// What the service has already lived with, by retrying or degrading, does not fail the run.
    pub(super) forgiven: Option<Forgiven>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Forgiven {
    Everything,
    AllButTheRelease,
}

impl Reporter {
    pub(super) fn node(&self) -> &Node {
        &self.run.plan[self.id]
    }

    pub(super) fn report(&self, action: Action, fault: Fault) {
        let forgiven = self.forgiven.is_some_and(|what| {
            what == Forgiven::Everything || !matches!(action, Action::Release | Action::Defer)
        });
        if forgiven {
            log_setback(&self.run.failure(Some(self.id), action, fault), "going on");
        } else {
            self.run.fail(Some(self.id), action, fault);
        }
    }

    fn span(&self, action: Action) -> Span {
        step_span(&self.node().path, action)
    }

    /// Names a slow step in the log.
    pub(super) async fn watch<T>(&self, doing: &str, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let mut work = std::pin::pin!(work);
        loop {
            match timeout(SLOW, &mut work).await {
                Ok(output) => return output,
                Err(_) => {
                    let (field, seconds) = (&self.node().path, began.elapsed().as_secs());
                    log!(warn, field, "still {doing} after {seconds}s");
                }
            }
        }
    }
}

impl Attempt {
    pub(super) fn new(run: &Arc<Run>, id: NodeId) -> Self {
        let forgiven = run.plan[id].step.recovers.then_some(Forgiven::AllButTheRelease);
        let reporter = Reporter { run: run.clone(), id, forgiven };
        Self { cell: None, owes_release: false, host: None, acquiring: false, job: None, reporter }
    }

    /// Runs `options` or `check`. A previous one that is still blocking its thread is waited for
    /// instead, so that threads do not pile up.
    pub(super) async fn evaluate(&mut self, code: Code, action: Action, limit: &Limit) -> Called {
        let Reporter { run, id, .. } = &self.reporter;
        if self.job.as_ref().is_none_or(Job::is_finished) {
            let deps = match action {
                Action::Check => {
                    run.mentions(*id).with_own(self.cell.clone().or_else(|| run.store.get(*id)))
                }
                _ => run.mentions(*id),
            };
            self.job = Some(Job::spawn(code, deps, self.reporter.span(action)));
        }
        let result = limit.bound(Job::finish(&mut self.job)).await;
        self.job.iter().for_each(Job::cancel);
        result?
    }

    /// Acquires and checks. The value stays private to the attempt until the caller publishes it.
    pub(super) async fn acquire(
        &mut self,
        code: Code,
        limit: &Limit,
    ) -> Result<Option<Value>, Failed> {
        let Reporter { run, id, .. } = &self.reporter;
        self.host = Some(Host::spawn(run, *id, code));
        self.acquiring = true;
        let given =
            limit.bound(self.next_event()).await.map_err(|fault| (Action::Acquire, fault))??;

        if let Some(check) = self.reporter.node().step.check {
            let checked = self.evaluate(check, Action::Check, limit).await;
            checked.map_err(|fault| (Action::Check, fault))?;
        }
        Ok(given)
    }

    /// Gives a mount's value, which is for the engine and not for a cell.
    async fn next_event(&mut self) -> Result<Option<Value>, Failed> {
        let Some(host) = &mut self.host else { return Ok(None) };
        let settled = match host.events.recv().await {
            Some(Event::Failed(action, fault)) => return Err((action, fault)),
            Some(Event::Settled(result)) => result,
            None => Err(Fault::cancelled()),
        };
        self.acquiring = false;
        let value = settled.map_err(|fault| (Action::Acquire, fault))?;
        self.owes_release = true;
        let node = self.reporter.node();
        let cell = self.cell.insert((node.step.cell)());
        if matches!(node.role, Role::Mount { .. }) {
            return Ok(value);
        }
        value.into_iter().for_each(|value| cell.fill(value));
        Ok(None)
    }

    /// Resolves when a helper fails, which may be never.
    pub(super) async fn helper_failure(&mut self) -> Failed {
        if let Some(host) = &mut self.host {
            if let Some(Event::Failed(action, fault)) = host.events.recv().await {
                return (action, fault);
            }
            self.host = None;
        }
        std::future::pending().await
    }

    pub(super) fn abandon(&mut self) {
        self.host.iter_mut().for_each(Host::abandon);
        self.job.iter().for_each(Job::cancel);
    }

    /// Cancels what is in progress, and waits for what cannot be cancelled. A value that arrives
    /// meanwhile is owed its release like any other.
    pub(super) async fn settle(&mut self) {
        self.abandon();
        while self.acquiring {
            match self.next_event().await {
                Err((action, fault)) if fault.kind != FailureKind::Cancelled => {
                    self.reporter.report(action, fault);
                }
                _ => {}
            }
        }
        let _ = Job::finish(&mut self.job).await;
    }

    /// Whether [`Self::release`] would run any of the user's code.
    pub(super) fn has_teardown(&self, cell: Option<&Arc<dyn Cell>>) -> bool {
        let node = self.reporter.node();
        node.has_teardown()
            && (self.due_release().is_some() || cell.is_some_and(|cell| cell.needs_drop()))
    }

    pub(super) fn is_in_progress(&self) -> bool {
        self.acquiring || self.job.is_some()
    }

    fn due_release(&self) -> Option<Release> {
        self.reporter.node().step.release.filter(|_| self.owes_release)
    }

    /// After [`Self::settle`]: releases the value, drops it, and unwinds what `cx` attached.
    pub(super) async fn release(&mut self, limit: &Limit) {
        let began = Instant::now();
        let reporter = self.reporter.clone();
        let is_resource = matches!(reporter.node().role, Role::Resource);
        let worth_a_line = self.due_release().is_some() || (self.owes_release && is_resource);
        let work = async {
            let released = self.release_value(limit).await;
            self.wind_down(limit).await && released
        };
        let node = reporter.node();
        if reporter.watch("releasing", work).await && worth_a_line {
            log_step(&node.path, "released", began.elapsed());
        }
    }

    /// Returns whether all went well, as does the next.
    async fn release_value(&mut self, limit: &Limit) -> bool {
        let has_teardown = self.has_teardown(self.cell.as_ref());
        let may_block = self.cell.as_ref().is_some_and(|cell| cell.needs_drop());
        let own = self.cell.take().as_mut().and_then(Arc::get_mut).and_then(|cell| cell.take());
        let release = self.due_release();
        self.owes_release = false;
        let reporter = self.reporter.clone();
        if !has_teardown {
            return reporter.released(drop_caught(own));
        }

        let (cancel, cancelled) = oneshot::channel::<()>();
        let span = reporter.span(Action::Release);
        let work = async move {
            let Some(release) = release else {
                return reporter.released(dispose(own, may_block).await);
            };
            let deps = reporter.run.lasting_mentions(reporter.id);
            let args = Args { own, ..Args::default() };
            let skipped = Skipped(Some(&reporter));
            let (result, rest) = call::release(release, deps, args, cancelled).await;
            skipped.disarm();
            let released = reporter.released(result);
            let may_block = may_block && rest.is_some();
            reporter.released(dispose(rest, may_block).await) && released
        };
        let mut task = tokio::spawn(work.instrument(span));
        match limit.bound(&mut task).await {
            Ok(released) => released.unwrap_or(false),
            Err(fault) => {
                self.reporter.report(Action::Release, fault);
                drop(cancel);
                let _ = timeout(GRACE, task).await;
                false
            }
        }
    }

    async fn wind_down(&mut self, limit: &Limit) -> bool {
        let Some(mut host) = self.host.take() else { return true };
        host.wind_down(limit);
        let mut clean = true;
        let ended = async {
            while let Some(event) = host.events.recv().await {
                if let Event::Failed(action, fault) = event {
                    clean = false;
                    self.reporter.report(action, fault);
                }
            }
        };
        tokio::select! {
            biased;
            () = ended => clean,
            () = limit.passed().then(|()| sleep(2 * GRACE)) => {
                let fault = "a helper or a clean-up is blocking its thread";
                self.reporter.report(Action::Defer, Fault::new(FailureKind::Overstayed, fault));
                false
            }
        }
    }
}

impl Reporter {
    fn released(&self, result: Result<(), Fault>) -> bool {
        result.map_err(|fault| self.report(Action::Release, fault)).is_ok()
    }
}

async fn dispose(value: impl Send + 'static, may_block: bool) -> Result<(), Fault> {
    if !may_block {
        return drop_caught(value);
    }
    on_thread(move || {
        drop(value);
        Ok(())
    })
    .await
}

/// Says so if it is dropped, which only the end of the runtime does.
struct Skipped<'r>(Option<&'r Reporter>);

impl Skipped<'_> {
    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for Skipped<'_> {
    fn drop(&mut self) {
        if let Some(reporter) = self.0 {
            let field = &reporter.node().path;
            to_stderr(format_args!("lifespan: the runtime ended before `{field}` was released"));
        }
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        drop(Skipped(self.due_release().map(|_| &self.reporter)));
    }
}
