//! Writes `tracing`'s lines to a file from a thread of its own, up to the last one.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use lifespan::{BoxError, Cx, Provider};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::fmt::MakeWriter;

use crate::shared::newest::{Entry, Newest};
use crate::shared::one_use::OneUse;
use crate::shared::opaque_debug;
use crate::subscriber::Wiring;

/// On top of the second that tracing-appender's guard waits.
const LAST_WAIT: Duration = Duration::from_secs(1);

static FILES: LazyLock<Newest<NonBlocking>> = LazyLock::new(Newest::new);
static WIRING: Wiring = Wiring::of("lifespan_resources::log_file::writer()");

/// Provides a [`LogFile`], which appends to the file at `path`.
///
/// Make it the first field, so that it is released last. Lines from before its acquire and after
/// its release go to stdout. With `reload`, SIGHUP opens the path again, as logrotate expects.
///
/// If the program has no subscriber, this installs one, with the levels in `RUST_LOG`. A subscriber
/// of your own needs [`writer`].
///
/// ```
/// use lifespan_resources::log_file::{self, LogFile};
///
/// #[lifespan::lifespan]
/// struct App {
///     #[input]
///     path: std::path::PathBuf,
///     #[resource(with = log_file::append(path), reload)]
///     _log: LogFile,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::BoxError> {
/// let file = tempfile::NamedTempFile::new()?;
/// App::builder(file.path().into()).scope(async |_| tracing::error!("goodbye")).await?;
/// assert!(std::fs::read_to_string(&file)?.contains("goodbye"));
/// # Ok(()) }
/// ```
pub fn append(path: impl AsRef<Path>) -> LogFileProvider {
    // By default a full queue discards lines.
    let options = OneUse::new(NonBlockingBuilder::default().lossy(false));
    LogFileProvider { path: path.as_ref().into(), options }
}

/// The writer that feeds [`append`]'s file, for a subscriber of your own.
///
/// ```
/// let writer = lifespan_resources::log_file::writer();
/// tracing_subscriber::fmt().with_ansi(false).with_writer(writer).init();
/// ```
pub fn writer() -> impl for<'w> MakeWriter<'w> + Send + Sync + 'static {
    WIRING.set();
    || ToNewest
}

struct ToNewest;

impl Write for ToNewest {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        FILES.with(|file| match file {
            Some(file) => NonBlocking::clone(file).write(line),
            None => io::stdout().write_all(line).map(|()| line.len()),
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// While it lives, lines go to its file; see [`append`] for an example. If a process has several,
/// the newest gets every line. Its release waits about 2 s for the lines in its queue, and fails if
/// some are left.
pub struct LogFile {
    // First, so that no line is queued after the flush.
    _entry: Entry<NonBlocking>,
    _flush: WorkerGuard,
    /// Disconnects when the writing thread ends. The guard does not say if it gave up before that.
    thread_ended: Mutex<mpsc::Receiver<()>>,
}

opaque_debug!(LogFile);

/// A log file; see [`append`] for an example.
#[must_use]
pub struct LogFileProvider {
    path: PathBuf,
    options: OneUse<NonBlockingBuilder>,
}

opaque_debug!(LogFileProvider);

impl LogFileProvider {
    /// Changes the queue's options. They are tracing-appender's defaults, but whoever logs waits
    /// when the queue is full, and no line is discarded.
    pub fn options(self, change: impl FnOnce(NonBlockingBuilder) -> NonBlockingBuilder) -> Self {
        Self { options: self.options.map(change), ..self }
    }
}

impl Provider for LogFileProvider {
    type Value = LogFile;

    const BLOCKING: bool = true;

    async fn acquire(&self, _: &Cx<'static>) -> Result<LogFile, BoxError> {
        WIRING.ensure()?;
        let file = File::options().append(true).create(true).open(&self.path);
        let file = file.map_err(|error| format!("cannot open {}: {error}", self.path.display()))?;
        let (alive, ended) = mpsc::channel();
        let (queue, flush) = self.options.take()?.finish(OrStderr { file, _alive: alive });
        let entry = FILES.add(Arc::new(queue));
        Ok(LogFile { _entry: entry, _flush: flush, thread_ended: Mutex::new(ended) })
    }

    async fn release(&self, log: LogFile) -> Result<(), BoxError> {
        let LogFile { _entry: entry, _flush: flush, thread_ended } = log;
        drop((entry, flush));
        if thread_ended.into_inner().is_ok_and(|it| it.recv_timeout(LAST_WAIT) == Err(Timeout)) {
            return Err(format!("lines are still not written to {}", self.path.display()).into());
        }
        Ok(())
    }
}

/// tracing-appender discards a line that it cannot write, as on a full disk, without a word.
struct OrStderr {
    file: File,
    _alive: mpsc::Sender<()>,
}

impl Write for OrStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.file.write(line).or_else(|error| {
            let text = String::from_utf8_lossy(line);
            write!(io::stderr(), "cannot write the log file ({error}): {text}")?;
            Ok(line.len())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
