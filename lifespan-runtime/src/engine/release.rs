//! Taking down what one attempt left: its release, its value's drop, and what `cx` attached.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use super::attempt::Attempt;
use super::budget::{GRACE, Limit};
use super::host::Event;
use super::reporter::Reporter;
use crate::call::{self, drop_caught, on_thread};
use crate::error::Fault;
use crate::journal::{log_step, to_stderr};
use crate::plan::{Args, Release, Role, Value};
use crate::state::Cell;
use crate::{Action, FailureKind};

impl Attempt {
    /// Whether [`Self::release`] would run any of the user's code, with the value in `cell`.
    pub(super) fn has_teardown(&self, cell: Option<&Arc<dyn Cell>>) -> bool {
        self.has_attachments || self.due_release().is_some() || self.drop_may_block(cell)
    }

    fn drop_may_block(&self, cell: Option<&Arc<dyn Cell>>) -> bool {
        self.reporter.node().has_teardown() && cell.is_some_and(|cell| cell.needs_drop())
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
        if reporter.watch("releasing", work).await && worth_a_line {
            log_step(&reporter.node().path, "released", began.elapsed());
        }
    }

    /// Returns whether all went well, as does the next.
    async fn release_value(&mut self, limit: &Limit) -> bool {
        let (release, may_block) = (self.due_release(), self.drop_may_block(self.cell.as_ref()));
        let own = self.cell.take().as_mut().and_then(Arc::get_mut).and_then(|cell| cell.take());
        self.owes_release = false;
        if release.is_none() && !may_block {
            return self.reporter.released(drop_caught(own));
        }

        let releasing = Releasing { own, release, may_block, reporter: self.reporter.clone() };
        let (cancel, cancelled) = oneshot::channel();
        let span = self.reporter.span(Action::Release);
        let mut task = tokio::spawn(releasing.run(cancelled).instrument(span));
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
            () = ended => {}
            () = limit.passed().then(|()| sleep(2 * GRACE)) => {
                let fault = "a helper or a clean-up is blocking its thread";
                self.reporter.report(Action::Defer, Fault::new(FailureKind::Overstayed, fault));
                clean = false;
            }
        }
        self.has_attachments = false;
        clean
    }
}

/// A value on its way out, in a task of its own.
struct Releasing {
    // First, since the reporter may be all that keeps earlier values from being dropped.
    own: Option<Value>,
    /// Until it has run.
    release: Option<Release>,
    may_block: bool,
    reporter: Reporter,
}

impl Releasing {
    async fn run(mut self, cancelled: oneshot::Receiver<()>) -> bool {
        let own = self.own.take();
        let Reporter { run, id, .. } = &self.reporter;
        let Some(release) = self.release else {
            // The struct holds its fields' cells, but cannot tell the store when it lets go.
            let _fields = matches!(run.plan[*id].role, Role::State { .. }).then(|| run.needs(*id));
            return self.dispose(own).await;
        };
        let needs = run.needs(*id);
        let args = Args { own, ..Args::default() };
        let (result, rest) =
            call::release(release, run.lasting_mentions(*id), args, cancelled).await;
        self.release = None;
        drop(needs);
        let released = self.reporter.released(result);
        self.dispose(rest).await && released
    }

    async fn dispose(&mut self, value: Option<impl Send + 'static>) -> bool {
        let dropped = if self.may_block && value.is_some() {
            on_thread(move || {
                drop(value);
                Ok(())
            })
            .await
        } else {
            drop_caught(value)
        };
        self.reporter.released(dropped)
    }
}

impl Drop for Releasing {
    fn drop(&mut self) {
        if self.release.is_some() {
            report_skipped(&self.reporter);
        }
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if self.has_attachments || self.due_release().is_some() {
            report_skipped(&self.reporter);
        }
    }
}

/// Only the end of the runtime drops unfinished work, and by then the log may be gone too.
fn report_skipped(reporter: &Reporter) {
    let field = &reporter.node().path;
    to_stderr(format_args!("lifespan: the runtime ended before `{field}` was released"));
}
