//! Taking down what one attempt left: its release, its value's drop, and what `cx` attached.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use super::acquire_task::AcquireEvent;
use super::attempt::Attempt;
use super::budget::GRACE;
use super::field_reporter::FieldReporter;
use super::limit::Limit;
use crate::base::output::say;
use crate::plan::Role;
use crate::report::{Action, FailureKind, Problem};
use crate::step::{Args, Cell, Deps, Release, Value, call_release, drop_caught, on_thread};

impl Attempt {
    /// Whether [`Self::release`] would run any of the user's code, with the value in `cell`.
    pub(super) fn has_teardown(&self, cell: Option<&Arc<dyn Cell>>) -> bool {
        self.has_attachments || self.due_release().is_some() || self.drop_may_block(cell)
    }

    fn drop_may_block(&self, cell: Option<&Arc<dyn Cell>>) -> bool {
        self.reporter.field().may_run_user_drop() && cell.is_some_and(|cell| cell.needs_drop())
    }

    fn due_release(&self) -> Option<Release> {
        self.reporter.steps().release.filter(|_| self.owes_release)
    }

    /// After [`Self::settle`]: releases the value, drops it, and unwinds what `cx` attached.
    pub(super) async fn release(&mut self, limit: &Limit) {
        let began = Instant::now();
        let reporter = self.reporter.clone();
        let is_resource = matches!(reporter.field().role, Role::Resource);
        let is_a_step = self.due_release().is_some()
            || if is_resource {
                self.owes_release
            } else {
                self.drop_may_block(self.cell.as_ref())
            };
        let work = async {
            let released = self.release_value(limit).await;
            let wound_down = self.wind_down(limit).await;
            let provider = std::mem::take(&mut self.provider);
            self.reporter.released(drop_caught(provider)) && wound_down && released
        };
        let succeeded = reporter.watch(Action::Release, work).await;
        self.built_from.set(None);
        if is_a_step || !succeeded {
            reporter.fields.reporter.step(reporter.id, Action::Release, began.elapsed(), succeeded);
        }
    }

    /// Returns whether all went well.
    async fn release_value(&mut self, limit: &Limit) -> bool {
        let (release, may_block) = (self.due_release(), self.drop_may_block(self.cell.as_ref()));
        let own = self.cell.take().as_mut().and_then(Arc::get_mut).and_then(|cell| cell.take());
        self.owes_release = false;
        if release.is_none() && !may_block {
            return self.reporter.released(drop_caught(own));
        }

        let releasing = Releasing {
            own,
            release,
            may_block,
            mentions: release.map(|_| self.lasting_mentions()),
            reporter: self.reporter.clone(),
        };
        let (cancel, cancelled) = oneshot::channel();
        let span = self.reporter.fields.span(self.reporter.id, Action::Release);
        let mut task = tokio::spawn(releasing.run(cancelled).instrument(span));
        match limit.bound(&mut task).await {
            Ok(released) => released.unwrap_or(false),
            Err(problem) => {
                self.reporter.report(Action::Release, problem);
                drop(cancel);
                let _ = timeout(GRACE, task).await;
                false
            }
        }
    }

    /// Unwinds the helpers and clean-ups. Returns whether all went well.
    async fn wind_down(&mut self, limit: &Limit) -> bool {
        let Some(mut task) = self.task.take() else { return true };
        task.wind_down(limit);
        let mut clean = true;
        let ended = async {
            while let Some(event) = task.events.recv().await {
                if let AcquireEvent::Failed(action, problem) = event {
                    clean = false;
                    self.reporter.report(action, problem);
                }
            }
        };
        tokio::select! {
            biased;
            () = ended => {}
            () = limit.passed().then(|()| sleep(2 * GRACE)) => {
                let problem = "a helper or a clean-up is blocking its thread";
                self.reporter.report(Action::Defer, Problem::new(FailureKind::Overstayed, problem));
                clean = false;
            }
        }
        self.has_attachments = false;
        clean
    }
}

/// A value on its way out, in a task of its own.
struct Releasing {
    // Dropped first: if the runtime has ended, `reporter` may be the last owner of the store, which
    // then drops the earlier fields.
    own: Option<Value>,
    /// `None` once it has run, or if there is none.
    release: Option<Release>,
    may_block: bool,
    mentions: Option<Deps>,
    reporter: FieldReporter,
}

impl Releasing {
    async fn run(mut self, cancelled: oneshot::Receiver<()>) -> bool {
        let own = self.own.take();
        let FieldReporter { fields, id, discarded } = &self.reporter;
        // Hold what the field depends on, so that it is not released first even if this release
        // overruns. A discarded value must not hold the current cells; it already has the ones that
        // it was built from.
        let needs = (!discarded).then(|| fields.needs(*id));
        let Some((release, mentions)) = self.release.zip(self.mentions.take()) else {
            // Dropping a struct frees its fields' cells. The `StoreGuard` in `needs` must outlive
            // that drop, to wake whoever waits for them.
            let _guard = needs.filter(|_| matches!(fields.plan[*id].role, Role::State { .. }));
            return self.dispose(own).await;
        };
        let args = Args { own, ..Args::default() };
        let (result, rest) = call_release(release, mentions, args, cancelled).await;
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
fn report_skipped(reporter: &FieldReporter) {
    let field = &reporter.field().path;
    say(format_args!("the runtime ended before `{field}` was released"));
}
