//! What `#[lifespan::main]` does around the user's `main`.
#![allow(missing_docs, reason = "only generated code names these")]

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::{ExitCode, Termination};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime;
use tokio_util::sync::CancellationToken;

use crate::base::output::to_stderr;
use crate::base::sync::Mutex;
use crate::base::tracker::{Label, Tracker};
use crate::report::{Cause, Control, printing};

/// For blocking work that is about to end, such as the write behind a tokio file that was dropped.
/// It is less than the margin by which a forced exit follows the stop's deadline.
const LAST_WRITES: Duration = Duration::from_millis(300);

/// Set while a `#[lifespan::main]` function runs.
static MAIN: Mutex<Option<Arc<Main>>> = Mutex::new(None);

#[derive(Default)]
struct Main {
    returned: CancellationToken,
    lifespans: Tracker,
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
    let main = MAIN.lock().insert(Arc::default()).clone();
    let output = catch_unwind(AssertUnwindSafe(|| runtime.block_on(body)));
    main.returned.cancel();
    runtime.block_on(main.lifespans.idle());
    MAIN.lock().take();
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
pub(crate) fn watch(control: &Control) -> BoxFuture<'static, ()> {
    let Some(main) = MAIN.lock().clone() else { return Box::pin(async {}) };
    let (ticket, control) = (main.lifespans.ticket(Label::default()), control.clone());
    Box::pin(async move {
        let _ticket = ticket;
        main.returned.cancelled().await;
        control.stop(Cause::Requested);
        std::future::pending().await
    })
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
            Err(error) => ExitCode::from(
                printing(|| to_stderr(format_args!("Error: {error:?}"))).unwrap_or(1),
            ),
        }
    }
}
