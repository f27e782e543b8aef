//! What `#[lifespan::main]` does around the user's `main`.
#![allow(missing_docs, reason = "only generated code names these")]

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::{ExitCode, Termination};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::control::{Cause, Control};
use crate::error::Report;
use crate::journal::to_stderr;
use crate::sync::Mutex;
use crate::tracker::{Label, Tracker};

/// For blocking work that is about to end, such as the write behind a tokio file that was dropped.
/// It is less than the margin by which a forced exit follows the stop's deadline.
const LAST_WRITES: Duration = Duration::from_millis(300);

/// Set only under `#[lifespan::main]`.
static PROCESS: OnceLock<Process> = OnceLock::new();

#[derive(Default)]
struct Process {
    main_returned: CancellationToken,
    lifespans: Tracker,
    errors: Mutex<Vec<Weak<Report>>>,
}

pub enum Flavor {
    CurrentThread,
    MultiThread { workers: Option<usize> },
}

pub fn main(flavor: Flavor, body: impl Future<Output: MainOutput>) -> ExitCode {
    let runtime = match build(&flavor) {
        Ok(runtime) => runtime,
        Err(error) => {
            to_stderr(format_args!("Error: cannot start the tokio runtime: {error}"));
            return ExitCode::from(3);
        }
    };
    let process = PROCESS.get_or_init(Process::default);
    let output = catch_unwind(AssertUnwindSafe(|| runtime.block_on(body)));
    process.main_returned.cancel();
    runtime.block_on(process.lifespans.idle());
    let code = output.map(MainOutput::report);
    // Dropping it would wait for ever on a thread that the stop has given up on.
    runtime.shutdown_timeout(LAST_WRITES);
    code.unwrap_or_else(|panic| resume_unwind(panic))
}

fn build(flavor: &Flavor) -> std::io::Result<runtime::Runtime> {
    let mut builder = match flavor {
        Flavor::CurrentThread => runtime::Builder::new_current_thread(),
        Flavor::MultiThread { .. } => runtime::Builder::new_multi_thread(),
    };
    if let Flavor::MultiThread { workers: Some(workers) } = flavor {
        builder.worker_threads(*workers);
    }
    builder.enable_all().build()
}

/// Stops the run when `main` returns, and makes `main` wait until this future is dropped.
pub(crate) fn watch(control: &Arc<Control>) -> BoxFuture<'static, ()> {
    let Some(process) = PROCESS.get() else { return Box::pin(async {}) };
    let (ticket, control) = (process.lifespans.ticket(Label::default()), control.clone());
    Box::pin(async move {
        let _ticket = ticket;
        process.main_returned.cancelled().await;
        control.stop(Cause::Requested);
        std::future::pending().await
    })
}

/// `main` may return any type that wraps an [`Error`], and not every wrapper can be downcast. But
/// once `main` has returned, an error that is still alive is the one inside.
pub(crate) fn remember(error: &Error) {
    if let Some(process) = PROCESS.get() {
        let mut errors = process.errors.lock();
        errors.retain(|error| error.strong_count() > 0);
        errors.push(Arc::downgrade(&error.0));
    }
}

fn live_error() -> Option<Error> {
    PROCESS.get()?.errors.lock().iter().rev().find_map(Weak::upgrade).map(Error)
}

#[diagnostic::on_unimplemented(
    message = "`main` must return `()`, `ExitCode`, or a `Result` of one of them, not `{Self}`"
)]
pub trait MainOutput {
    fn report(self) -> ExitCode;
}

#[diagnostic::do_not_recommend]
impl MainOutput for () {
    fn report(self) -> ExitCode {
        ExitCode::SUCCESS
    }
}

#[diagnostic::do_not_recommend]
impl MainOutput for ExitCode {
    fn report(self) -> ExitCode {
        self
    }
}

impl<T: Termination, E: Debug> MainOutput for Result<T, E> {
    fn report(self) -> ExitCode {
        match self {
            Ok(output) => output.report(),
            Err(error) => {
                let ours = live_error().inspect(Error::bind_for_stderr);
                to_stderr(format_args!("Error: {error:?}"));
                ExitCode::from(ours.map_or(1, |ours| ours.exit_code()))
            }
        }
    }
}
