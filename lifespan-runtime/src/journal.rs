//! The record of a run: every log line is written here, and failures are kept for the report.

use std::fmt;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tracing::subscriber::NoSubscriber;

use crate::sync::Mutex;
use crate::{Failure, Phase};

/// Logs under the target `lifespan`. A subscriber can panic, as the usual one does when both stdout
/// and stderr are closed, and that must not end the teardown.
macro_rules! log {
    ($level:ident, $($event:tt)*) => {
        $crate::journal::shielded(|| tracing::$level!(target: "lifespan", $($event)*))
    };
}
pub(crate) use log;

pub(crate) fn shielded(write: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(write));
}

/// Unlike `eprintln!`, this does not panic when stderr is closed.
pub(crate) fn to_stderr(message: impl fmt::Display) {
    let _ = std::io::stderr().write_all(format!("{message}\n").as_bytes());
}

#[derive(Default)]
pub(crate) struct Journal {
    failures: Mutex<Vec<Failure>>,
}

impl Journal {
    /// Logs at once, while telemetry is still up, and fails the run.
    pub(crate) fn record(&self, failure: Failure) {
        log_failure(&failure);
        self.failures.lock().push(failure);
    }

    pub(crate) fn take_failures(&self) -> Vec<Failure> {
        std::mem::take(&mut self.failures.lock())
    }
}

pub(crate) fn log_failure(failure: &Failure) {
    let (field, action) = (failure.field(), failure.action);
    // As a string, which subscribers escape.
    log!(error, field, %action, error = failure.fault.to_string(), "failed");
    fall_back(format_args!("{failure}"));
}

/// A failure that the run survives; `next` says how.
pub(crate) fn log_setback(failure: &Failure, next: &str) {
    let (field, action) = (failure.field(), failure.action);
    log!(warn, field, %action, error = failure.fault.to_string(), "failed; {next}");
    fall_back(format_args!("{failure}; {next}"));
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

fn fall_back(message: fmt::Arguments<'_>) {
    if tracing::dispatcher::get_default(|dispatch| dispatch.is::<NoSubscriber>()) {
        shielded(|| to_stderr(format_args!("lifespan: {}", one_line(message))));
    }
}

/// An error's text cannot forge a log line or move the terminal's cursor.
fn one_line(message: fmt::Arguments<'_>) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    message.to_string().chars().map(escape).collect()
}
