//! The record of a run: every log line is written here, and failures are kept for the report.
//!
//! A failure goes to `tracing`, or to stderr if nothing there took it.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tracing::Span;

use crate::error::Fault;
use crate::sync::Mutex;
use crate::{Action, Failure, Phase};

/// How often something that is still going on is logged.
pub(crate) const SLOW: Duration = Duration::from_secs(5);

/// How many different failures of one field and action are told apart.
const MOST_TEXTS: usize = 16;

/// Logs under the target `lifespan`. A subscriber can panic, as the usual one does when both stdout
/// and stderr are closed, and that must not end the teardown.
macro_rules! log {
    ($level:ident, $($event:tt)*) => {{
        $crate::journal::shielded(|| tracing::$level!(target: "lifespan", $($event)*));
    }};
}
pub(crate) use log;

/// Logs a message with its fields, or else writes the last argument to stderr. Gives `true` if it
/// did the latter. Users' text belongs in a field, as a string, which subscribers escape.
macro_rules! alert {
    ($level:ident, { $($fields:tt)* }, $message:expr, $on_stderr:expr) => {{
        let message = $crate::journal::Witness::new($message);
        let returned = $crate::journal::shielded(
            || tracing::$level!(target: "lifespan", $($fields)*, "{message}"),
        );
        let unheard = !(returned && message.was_read());
        if unheard {
            $crate::journal::say($on_stderr);
        }
        unheard
    }};
}
pub(crate) use alert;

/// A message that knows whether anyone formatted it. `tracing::enabled!` cannot tell: it says yes
/// for a registry whose layers all filter the event out, and no when the `log` crate takes it.
pub(crate) struct Witness<T> {
    message: T,
    read: Cell<bool>,
}

impl<T> Witness<T> {
    pub(crate) fn new(message: T) -> Self {
        Self { message, read: Cell::new(false) }
    }

    pub(crate) fn was_read(&self) -> bool {
        self.read.get()
    }
}

impl<T: fmt::Display> fmt::Display for Witness<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.read.set(true);
        self.message.fmt(f)
    }
}

/// Returns `false` if `write` panicked.
pub(crate) fn shielded(write: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(write)).is_ok()
}

/// Survives a closed stderr.
pub(crate) fn to_stderr(message: impl fmt::Display) {
    let text = format!("{message}\n");
    // Only `eprint!` is captured by the test harness, but it panics if it cannot write.
    if cfg!(panic = "unwind") {
        shielded(|| eprint!("{text}"));
    } else {
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
}

/// Writes exactly one line to stderr, whatever the message holds.
pub(crate) fn say(message: impl fmt::Display) {
    shielded(|| to_stderr(format_args!("lifespan: {}", Escaped(&message.to_string()))));
}

/// Text that cannot begin a new line, move the terminal's cursor, or reorder what follows it.
pub(crate) struct Escaped<'t>(pub(crate) &'t str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                write!(f, "{}", c.escape_default())
            } else {
                f.write_char(c)
            }
        })
    }
}

#[derive(Default)]
pub(crate) struct Journal(Mutex<Pages>);

#[derive(Default)]
struct Pages {
    failures: Vec<Failure>,
    /// By field and action, the text and the position of each failure.
    texts: HashMap<(Option<String>, Action), Vec<(String, usize)>>,
    /// The error that a job's body returned. Its caller gets it, unless a failure takes its place.
    error_of_the_body: Option<Failure>,
    /// Nobody is waiting for the report.
    unread: bool,
}

impl Journal {
    /// Logs at once, while telemetry is still up, and fails the run. A repeat is only counted.
    pub(crate) fn record(&self, mut failure: Failure) {
        let earlier = self.0.lock().error_of_the_body.take();
        earlier.into_iter().for_each(|earlier| self.record(earlier));

        let mut text = failure.fault.to_string();
        let mut pages = self.0.lock();
        let Pages { failures, texts, unread, .. } = &mut *pages;
        let texts = texts.entry((failure.field.clone(), failure.action)).or_default();
        if texts.len() >= MOST_TEXTS && texts.iter().all(|(known, _)| *known != text) {
            text = "failed in further ways".to_owned();
            failure.fault = Fault::new(failure.kind(), text.as_str());
        }
        if let Some((_, position)) = texts.iter().find(|(known, _)| *known == text) {
            if let Some(first) = failures.get_mut(*position) {
                // The line on stderr has no count.
                (first.fault.count, first.fault.on_stderr) = (first.fault.count + 1, false);
            }
            return;
        }
        let (position, unread) = (failures.len(), *unread);
        texts.push((text.clone(), position));
        // The subscriber is the user's code, so it gets a copy, outside the lock.
        let fault = Fault::new(failure.kind(), text);
        let mut copy = Failure { field: failure.field.clone(), fault, ..failure };
        failures.extend((!unread).then_some(failure));
        drop(pages);

        copy.fault.on_stderr = log_failure(&copy);
        match self.0.lock().failures.get_mut(position) {
            Some(kept) => kept.fault.on_stderr = copy.fault.on_stderr && kept.count() == 1,
            None => log_unreported(&copy),
        }
    }

    /// Puts `failure` in the report only if the run fails too.
    pub(crate) fn record_if_others(&self, failure: Failure) {
        let mut pages = self.0.lock();
        if pages.failures.is_empty() {
            pages.error_of_the_body = Some(failure);
        } else {
            drop(pages);
            self.record(failure);
        }
    }

    pub(crate) fn take_failures(&self) -> Vec<Failure> {
        let mut pages = self.0.lock();
        (pages.texts, pages.error_of_the_body) = Default::default();
        std::mem::take(&mut pages.failures)
    }

    pub(crate) fn fields_that_failed_to_stop(&self) -> Vec<String> {
        let pages = self.0.lock();
        let late = pages.failures.iter().filter(|failure| failure.phase > Phase::Ready);
        late.filter_map(|failure| failure.field.clone()).collect()
    }

    /// No report will carry the failures that are left, or those still to come.
    pub(crate) fn close(&self) {
        self.0.lock().unread = true;
        self.take_failures().iter().for_each(log_unreported);
    }
}

/// Once the releases begin, the log's writer may be among what is gone, and a closed writer drops
/// lines without a word.
pub(crate) fn log_unreported(failure: &Failure) {
    if failure.phase >= Phase::Releasing && !failure.fault.on_stderr {
        say(failure);
    }
}

/// Returns whether it went to stderr.
pub(crate) fn log_failure(failure: &Failure) -> bool {
    let (field, action) = (failure.field(), failure.action);
    alert!(error, { field, %action, error = failure.fault.to_string() }, "failed", failure)
}

/// A failure that the run survives; `next` says how.
pub(crate) fn log_setback(failure: &Failure, next: &str) {
    let (field, action) = (failure.field(), failure.action);
    alert!(
        warn,
        { field, %action, error = failure.fault.to_string() },
        format!("failed; {next}"),
        format_args!("{failure}; {next}")
    );
}

/// An error that belongs to no field, and that the run survives.
pub(crate) fn log_error(message: &str, error: impl fmt::Display) {
    alert!(error, { error = error.to_string() }, message, format_args!("{message}: {error}"));
}

pub(crate) fn log_step(field: &str, what: &str, took: Duration) {
    log!(info, field, took = %format_args!("{took:.1?}"), "{what}");
}

pub(crate) fn log_phase(phase: Phase, previous_took: Duration) {
    match phase {
        Phase::Ready | Phase::Stopped => {
            log!(info, took = %format_args!("{previous_took:.1?}"), "{phase}");
        }
        _ => log!(debug, "{phase}"),
    }
}

/// The span around one of a field's expressions.
pub(crate) fn step_span(field: &str, action: Action) -> Span {
    match action {
        // Probes come every few seconds, and each would begin a trace.
        Action::Check => tracing::debug_span!(target: "lifespan", "step", field, %action),
        _ => tracing::info_span!(target: "lifespan", "step", field, %action),
    }
}

/// The span around one run of a task, so that each is a trace of its own.
pub(crate) fn task_span(field: &str) -> Span {
    tracing::info_span!(target: "lifespan", "task", field)
}
