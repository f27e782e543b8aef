//! The switch that begins a stop, and why it was thrown.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use super::{FailureKind, Problem};
use crate::base::time::RAISE_STOP_TIMEOUT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// `request_stop`, `shutdown`, the end of a body, or a dropped future.
    Requested,
    /// The future given to `stop_on`.
    Trigger,
    Failure,
    Signal(Signal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Signal {
    pub(crate) name: &'static str,
    pub(crate) number: u8,
    /// The signal is meant to end the process, so a second one does not hurry the stop. False only
    /// for Ctrl-C.
    pub(crate) terminates: bool,
}

impl Signal {
    pub(crate) const HANG_UP: Self = Self { name: "SIGHUP", number: 1, terminates: true };
}

impl Cause {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Requested => "requested",
            Self::Trigger => "stop_on",
            Self::Failure => "failure",
            Self::Signal(signal) => signal.name,
        }
    }
}

/// Clones are the same switch. Any thread can use one, with or without a runtime.
#[derive(Clone, Default)]
pub(crate) struct Control {
    cause: Arc<OnceLock<Cause>>,
    interruption: Arc<OnceLock<Cause>>,
    pub(crate) stopping: CancellationToken,
    /// A cause other than [`Cause::Requested`] has come, which cancels the body of a job.
    pub(crate) interrupted: CancellationToken,
    /// Requests and tasks get no more time.
    pub(crate) hurried: CancellationToken,
}

impl Control {
    pub(crate) fn stop(&self, cause: Cause) {
        let _ = self.cause.set(cause);
        self.stopping.cancel();
        if cause != Cause::Requested {
            let _ = self.interruption.set(cause);
            self.interrupted.cancel();
        }
    }

    /// The first cause, once a stop has begun.
    pub(crate) fn cause(&self) -> Option<Cause> {
        self.cause.get().copied()
    }

    pub(crate) fn interruption(&self) -> Option<Cause> {
        self.interruption.get().copied()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.cause.get().is_some()
    }

    /// The problem of work that the stop would wait for no longer. `subject` begins its sentence.
    pub(crate) fn out_of_time(&self, subject: &str) -> Problem {
        let why = if self.hurried.is_cancelled() {
            "by a second signal".to_owned()
        } else {
            format!("at its deadline; to allow more time, raise {RAISE_STOP_TIMEOUT}")
        };
        Problem::new(FailureKind::Cancelled, format!("{subject}was cancelled {why}"))
    }
}
