//! What went wrong in a run, as data and as a report.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use super::{Phase, Problem};
use crate::base::output::Escaped;

thread_local! {
    /// Set during [`printing`]: the exit code of the first [`Error`] that was formatted.
    static PRINTING: Cell<Option<Option<u8>>> = const { Cell::new(None) };
}

/// Calls `print`, which writes the error of `main` to stderr, and gives the exit code of the
/// [`Error`] in it. A wrapper around an [`Error`] cannot always be downcast, but it does print it,
/// so `Display` records the code. `Display` also leaves out the failures that stderr already has.
pub(crate) fn printing(print: impl FnOnce()) -> Option<u8> {
    PRINTING.set(Some(None));
    print();
    PRINTING.take().flatten()
}

/// What `?` converts to in a field's expressions.
///
/// ```
/// fn port(text: &str) -> Result<u16, lifespan::BoxError> {
///     Ok(text.parse()?)
/// }
/// assert!(port("http").is_err());
/// ```
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Every failure of a run or of a reload, the first cause first. `Display` and `Debug` both print a report.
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
pub struct Error(Arc<Report>);

struct Report {
    state: &'static str,
    failures: Vec<Failure>,
    of_a_reload: bool,
}

impl Error {
    pub(crate) fn new(state: &'static str, failures: Vec<Failure>) -> Self {
        Self(Arc::new(Report { state, failures, of_a_reload: false }))
    }

    pub(crate) fn of_a_reload(state: &'static str, failure: Failure) -> Self {
        Self(Arc::new(Report { state, failures: vec![failure], of_a_reload: true }))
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
            _ if self.0.of_a_reload => "failed to reload",
            (FailureKind::Signal(_), _) => "was interrupted",
            (_, Phase::Starting) => "failed to start",
            (_, Phase::Ready) => "failed while running",
            _ => "did not stop cleanly",
        };
        write!(f, "{} {headline}", self.0.state)?;
        let to_stderr = PRINTING.get().map(|first| first.or(Some(self.exit_code())));
        PRINTING.set(to_stderr);
        let is_repeat = |failure: &&Failure| to_stderr.is_some() && failure.problem.is_on_stderr();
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
#[derive(Clone)]
pub struct Failure {
    pub(crate) field: Option<String>,
    pub(crate) phase: Phase,
    pub(crate) action: Action,
    pub(crate) problem: Problem,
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
        self.problem.kind
    }

    /// How often it happened. Workers or helpers of one field that fail alike are one failure.
    pub fn count(&self) -> usize {
        self.problem.count
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(f, "{field} ({}): {}", self.action, self.problem),
            None => write!(f, "{}: {}", self.action, self.problem),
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
        Some(&*self.problem.source)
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
    /// A task's `claim`.
    Claim,
    /// A hook's `on_drain`.
    Drain,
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
