//! The switch that begins a stop, and why it was thrown.

use std::fmt;
use std::sync::OnceLock;

use tokio_util::sync::CancellationToken;

use crate::FailureKind;
use crate::error::Fault;
use crate::settings::RAISE_STOP_TIMEOUT;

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
    /// It is meant to end the process, and a repeat says nothing new. Only Ctrl-C is different.
    pub(crate) terminates: bool,
}

impl Signal {
    pub(crate) const HANG_UP: Self = Self { name: "SIGHUP", number: 1, terminates: true };
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Requested => "requested",
            Self::Trigger => "stop_on",
            Self::Failure => "failure",
            Self::Signal(signal) => signal.name,
        })
    }
}

/// Usable from any thread, with or without a runtime.
#[derive(Default)]
pub(crate) struct Control {
    cause: OnceLock<Cause>,
    interruption: OnceLock<Cause>,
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

    /// The fault of work that the stop would wait for no longer. `subject` begins its sentence.
    pub(crate) fn out_of_time(&self, subject: &str) -> Fault {
        let why = if self.hurried.is_cancelled() {
            "by a second signal".to_owned()
        } else {
            format!("at its deadline; to allow more time, raise {RAISE_STOP_TIMEOUT}")
        };
        Fault::new(FailureKind::Cancelled, format!("{subject}was cancelled {why}"))
    }
}
