//! What went wrong in a step, before it is known which field and phase that belongs to.

use std::any::Any;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::task::JoinError;

use super::{BoxError, FailureKind};

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) kind: FailureKind,
    pub(super) source: Arc<dyn std::error::Error + Send + Sync>,
    /// No subscriber took it, so it was written to stderr as it happened.
    on_stderr: Arc<AtomicBool>,
    /// How often it happened, as to each of a task's workers.
    pub(crate) count: usize,
    /// It ended an attempt that will be repeated in the background.
    #[cfg_attr(not(feature = "metrics"), allow(dead_code))]
    pub(crate) is_retried: bool,
}

impl Problem {
    pub(crate) fn new(kind: FailureKind, source: impl Into<BoxError>) -> Self {
        Self {
            kind,
            source: source.into().into(),
            on_stderr: Arc::default(),
            count: 1,
            is_retried: false,
        }
    }

    pub(crate) fn retried_if(self, is_retried: bool) -> Self {
        Self { is_retried, ..self }
    }

    pub(crate) fn mark_as_on_stderr(&self) {
        self.on_stderr.store(true, Ordering::Relaxed);
    }

    /// False once the problem has come again: the line on stderr does not say how often it did.
    pub(super) fn is_on_stderr(&self) -> bool {
        self.count == 1 && self.on_stderr.load(Ordering::Relaxed)
    }

    pub(crate) fn error(source: impl Into<BoxError>) -> Self {
        Self::new(FailureKind::Error, source)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(FailureKind::Cancelled, "was cancelled")
    }

    pub(crate) fn panic(payload: Box<dyn Any + Send>) -> Self {
        Self::new(FailureKind::Panic, Self::describe_panic(&*payload))
    }

    pub(crate) fn describe_panic(payload: &(dyn Any + Send)) -> String {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        text.map_or("panicked".to_owned(), |text| format!("panicked: {text}"))
    }

    /// `raise` names the setting that would have allowed more time, if there is one.
    pub(crate) fn timeout(after: Duration, raise: &str) -> Self {
        let advice = if raise.is_empty() { "" } else { "; to allow more, raise " };
        Self::new(FailureKind::Timeout, format!("did not finish in {after:.1?}{advice}{raise}"))
    }

    /// Merges a caught panic with the error that the code may have returned.
    pub(crate) fn flatten<T>(caught: std::thread::Result<Result<T, BoxError>>) -> Result<T, Self> {
        caught.map_err(Self::panic)?.map_err(Self::error)
    }
}

impl From<JoinError> for Problem {
    fn from(error: JoinError) -> Self {
        error.try_into_panic().map_or_else(|_| Self::cancelled(), Self::panic)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.source.to_string();
        for cause in std::iter::successors(self.source.source(), |cause| cause.source()) {
            // Many errors print their source as well as returning it.
            let cause = cause.to_string();
            if !text.contains(&cause) {
                write!(text, ": {cause}")?;
            }
        }
        if self.count > 1 {
            write!(text, " ({} times)", self.count)?;
        }
        f.write_str(&text)
    }
}
