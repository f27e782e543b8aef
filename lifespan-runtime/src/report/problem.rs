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
}

impl Problem {
    pub(crate) fn new(kind: FailureKind, source: impl Into<BoxError>) -> Self {
        Self { kind, source: source.into().into(), on_stderr: Arc::default(), count: 1 }
    }

    pub(crate) fn mark_as_on_stderr(&self) {
        self.on_stderr.store(true, Ordering::Relaxed);
    }

    /// The line on stderr has no count, so it does not stand for a problem that came again.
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

/// The error in `output`, as `main` would print it, if `output` is an `Err`, or has one within `Ok`
/// or `Some`, as after a timeout.
///
/// Stable Rust cannot ask whether a type parameter is a `Result`, so this goes by its `Debug` text.
/// Any other value is formatted only as far as its first word.
pub(crate) fn error_in(output: &impl fmt::Debug) -> Option<String> {
    const ERR: &str = "Err(";
    const AROUND: [&str; 2] = ["Ok(", "Some("];

    #[derive(Default)]
    struct OnlyErr {
        text: String,
        /// How many of `AROUND` were left out of `text`.
        depth: usize,
    }

    impl Write for OnlyErr {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            self.text.push_str(part);
            if AROUND.contains(&&*self.text) {
                self.text.clear();
                self.depth += 1;
            }
            let may_become = |word: &str| word.starts_with(&self.text);
            let goes_on =
                self.text.starts_with(ERR) || may_become(ERR) || AROUND.into_iter().any(may_become);
            goes_on.then_some(()).ok_or(fmt::Error)
        }
    }

    let mut found = OnlyErr::default();
    write!(found, "{output:?}").ok()?;
    Some(found.text.strip_prefix(ERR)?.strip_suffix(&")".repeat(found.depth + 1))?.to_owned())
}
