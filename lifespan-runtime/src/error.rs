//! What went wrong in a run, as data and as a report.

use std::any::Any;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::task::JoinError;

use crate::Phase;
use crate::journal::Escaped;

/// What `?` converts to in a field's expressions.
///
/// ```
/// fn port(text: &str) -> Result<u16, lifespan::BoxError> {
///     Ok(text.parse()?)
/// }
/// assert!(port("http").is_err());
/// ```
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Every failure of a run, the first cause first. `Display` and `Debug` both print a report.
///
/// ```
/// # use lifespan::{Action, lifespan};
/// #[lifespan]
/// struct App {
///     #[resource(acquire = "http".parse()?)]
///     port: u16,
/// }
///
/// # #[tokio::main] async fn main() {
/// let error = App::builder().scope(async |_| ()).await.unwrap_err();
/// assert_eq!(
///     error.to_string(),
///     "App failed to start\n  - port (acquire): invalid digit found in string",
/// );
/// assert_eq!(error.exit_code(), 3);
///
/// let failure = &error.failures()[0];
/// assert_eq!((failure.field(), failure.action()), (Some("port"), Action::Acquire));
/// # }
/// ```
#[derive(Clone)]
pub struct Error(pub(crate) Arc<Report>);

pub(crate) struct Report {
    state: &'static str,
    failures: Vec<Failure>,
    bound_for_stderr: AtomicBool,
}

impl Error {
    pub(crate) fn new(state: &'static str, failures: Vec<Failure>) -> Self {
        let error = Self(Arc::new(Report { state, failures, bound_for_stderr: false.into() }));
        crate::entry::remember(&error);
        error
    }

    /// From now on, the report leaves out the failures that stderr already has.
    pub(crate) fn bind_for_stderr(&self) {
        self.0.bound_for_stderr.store(true, Ordering::Relaxed);
    }

    /// The failures in the order in which they happened. There is at least one.
    pub fn failures(&self) -> &[Failure] {
        &self.0.failures
    }

    /// What [`#[lifespan::main]`](crate::main) exits with: 3 for a failed start, 128 plus the
    /// signal's number for an interrupted job, and otherwise 1.
    pub fn exit_code(&self) -> u8 {
        let first = &self.0.failures[0];
        match first.kind() {
            FailureKind::Signal(number) => 128 + number,
            _ if first.phase == Phase::Starting => 3,
            _ => 1,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = &self.0.failures[0];
        let headline = match (first.kind(), first.phase) {
            (FailureKind::Signal(_), _) => "was interrupted",
            (_, Phase::Starting) => "failed to start",
            (_, Phase::Ready) => "failed while running",
            _ => "did not stop cleanly",
        };
        write!(f, "{} {headline}", self.0.state)?;
        let bound_for_stderr = self.0.bound_for_stderr.load(Ordering::Relaxed);
        let is_repeat = |failure: &&Failure| bound_for_stderr && failure.fault.on_stderr;
        if self.failures().iter().any(|failure| is_repeat(&failure)) {
            f.write_str(" (see above)")?;
        }
        for failure in self.failures().iter().filter(|failure| !is_repeat(failure)) {
            for (index, line) in failure.to_string().lines().enumerate() {
                write!(f, "\n  {} {}", if index == 0 { '-' } else { ' ' }, Escaped(line))?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// One thing that went wrong; see [`Error`] for an example.
///
/// Its [`source`](std::error::Error::source) is the error that the expression gave, which can be
/// downcast, or else a description.
pub struct Failure {
    pub(crate) field: Option<String>,
    pub(crate) phase: Phase,
    pub(crate) action: Action,
    pub(crate) fault: Fault,
}

impl Failure {
    /// The field's name, or its path in a mounted child: `billing.db`.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    /// The phase in which it happened.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// What was being done.
    pub fn action(&self) -> Action {
        self.action
    }

    /// How it failed.
    pub fn kind(&self) -> FailureKind {
        self.fault.kind
    }

    /// How often it happened. Workers or helpers of one field that fail alike are one failure.
    pub fn count(&self) -> usize {
        self.fault.count
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(f, "{field} ({}): {}", self.action, self.fault),
            None => write!(f, "{}: {}", self.action, self.fault),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.fault.source)
    }
}

/// What was being done when a [`Failure`] happened; see [`Error`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Reading the `LIFESPAN_*` variables, or a key such as `when` or `every`.
    Configure,
    /// `acquire`, `on_startup` or a mount's `with`.
    Acquire,
    /// `check`.
    Check,
    /// A future given to [`Cx::spawn`](crate::Cx::spawn).
    Helper,
    /// A future given to [`Cx::defer`](crate::Cx::defer).
    Defer,
    /// A task's `run`, or the body of [`Builder::run`](crate::Builder::run) or `scope`.
    Run,
    /// Building a server, binding its address, or serving.
    Serve,
    /// Work given to [`Handle::spawn`](crate::Handle::spawn) or `spawn_blocking`.
    Spawn,
    /// Keeping a handle.
    Hold,
    /// `release`, `on_shutdown`, or dropping the value.
    Release,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// How a [`Failure`] came about.
///
/// ```
/// use lifespan::{Error, FailureKind};
///
/// fn ran_out_of_time(error: &Error) -> bool {
///     error.failures().iter().any(|failure| failure.kind() == FailureKind::Timeout)
/// }
/// # #[lifespan::lifespan]
/// # struct App { #[hook(on_startup = std::future::pending::<()>().await, timeout = "1ms")] h: () }
/// # #[tokio::main] async fn main() {
/// # assert!(ran_out_of_time(&App::builder().start().await.unwrap_err()));
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// It returned an error, or a task returned before the stop.
    Error,
    /// It panicked.
    Panic,
    /// It ran past its own time limit.
    Timeout,
    /// The stop cancelled it.
    Cancelled,
    /// A handle, or a blocked thread, outlasted the stop.
    Overstayed,
    /// The field was not released, because something that overstayed can still reach it.
    Kept,
    /// The signal with this number cancelled a job.
    Signal(u8),
}

/// A failure that does not yet know where it happened.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) kind: FailureKind,
    source: BoxError,
    /// No subscriber took it, so it was written to stderr as it happened.
    pub(crate) on_stderr: bool,
    /// How often it happened, as to each of a task's workers.
    pub(crate) count: usize,
}

impl Fault {
    pub(crate) fn new(kind: FailureKind, source: impl Into<BoxError>) -> Self {
        Self { kind, source: source.into(), on_stderr: false, count: 1 }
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

impl From<JoinError> for Fault {
    fn from(error: JoinError) -> Self {
        error.try_into_panic().map_or_else(|_| Self::cancelled(), Self::panic)
    }
}

impl fmt::Display for Fault {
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

/// The error in `output`, as `main` would print it, if `output` is an `Err`.
///
/// Stable Rust cannot ask whether a type parameter is a `Result`, so this goes by its `Debug` text.
/// Any other value is formatted only as far as its first word.
pub(crate) fn error_in(output: &impl fmt::Debug) -> Option<String> {
    const ERR: &str = "Err(";
    struct OnlyErr(String);

    impl Write for OnlyErr {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.starts_with(ERR) || ERR.starts_with(&self.0) {
                Ok(())
            } else {
                Err(fmt::Error)
            }
        }
    }

    let mut text = OnlyErr(String::new());
    write!(text, "{output:?}").ok()?;
    Some(text.0.strip_prefix(ERR)?.strip_suffix(')')?.to_owned())
}
