//! Runs a user's expression, on the runtime or on a thread, and turns a panic into a problem.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime;
use tokio::sync::oneshot;

use super::{Args, Code, Deps, Release, Value};
use crate::base::thread;
use crate::base::time::is_clock_paused;
use crate::report::{BoxError, Problem};

pub(crate) type Called = Result<Option<Value>, Problem>;

/// Dropping this future cancels async code. Blocking code runs on, and holds `deps` until it ends.
pub(crate) async fn call(code: Code, deps: Deps, args: Args<'static>) -> Called {
    match code {
        Code::Async(code) => caught(code(&deps, args.with_cx(None))).await,
        Code::Blocking(code) => on_thread(move || code(&deps, args)).await,
    }
}

/// Runs a release until it ends or, unless it is on a thread, until `cancel` resolves. Also gives
/// the release's future. That still owns the value, unless the expression moved it, so the caller
/// chooses where the value is dropped.
pub(crate) async fn call_release(
    release: Release,
    deps: Deps,
    mut args: Args<'static>,
    cancel: impl Future,
) -> (Result<(), Problem>, Option<BoxFuture<'static, ()>>) {
    let (sender, finished) = oneshot::channel();
    args.finished = Some(sender);
    let mut future = match release {
        Release::Async(release) => release(deps, args),
        Release::Blocking(release) => {
            let polled = on_thread(move || {
                let mut future = release(deps, args);
                (&mut future).now_or_never();
                Ok(future)
            });
            match polled.await {
                Ok(future) => future,
                Err(problem) => return (Err(problem), None),
            }
        }
    };
    let result = tokio::select! {
        biased;
        () = &mut future => unreachable!("a release ends in `Args::finish`"),
        Ok(result) = finished => result,
        _ = cancel => Ok(()),
    };
    (result, Some(future))
}

pub(crate) async fn caught<T>(
    future: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, Problem> {
    Problem::flatten(AssertUnwindSafe(future).catch_unwind().await)
}

/// Gives `None` if `cancel` resolves first. Dropping the work then may panic, which is caught too.
pub(crate) async fn until<T>(
    cancel: impl Future,
    work: impl Future<Output = Result<T, Problem>>,
) -> Result<Option<T>, Problem> {
    let race = async {
        tokio::select! {
            biased;
            result = work => result.map(Some),
            _ = cancel => Ok(None),
        }
    };
    AssertUnwindSafe(race).catch_unwind().await.map_err(Problem::panic)?
}

pub(crate) fn drop_caught<T>(value: T) -> Result<(), Problem> {
    catch_unwind(AssertUnwindSafe(|| drop(value))).map_err(Problem::panic)
}

/// Not `spawn_blocking`: its pool may be full of stuck work, and dropping a runtime waits for it.
pub(crate) async fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
) -> Result<T, Problem> {
    let runtime = runtime::Handle::current();
    let _clock = hold_paused_clock(&runtime);
    let span = tracing::Span::current();
    let (sender, result) = oneshot::channel();
    let work = move || {
        let _runtime = runtime.enter();
        let entered = span.entered();
        let result = Problem::flatten(catch_unwind(AssertUnwindSafe(work)));
        // Close the span before the result is sent. Otherwise the next release, which may flush
        // telemetry, could run while this step's span is still open.
        drop(entered);
        let _ = sender.send(result);
    };
    thread::spawn("lifespan", Box::new(work)).map_err(Problem::error)?;
    result.await.unwrap_or_else(|_| Err(Problem::cancelled()))
}

/// A paused clock jumps to the next timer whenever its runtime is idle, which in a user's test would
/// time out every thread. It stands still during a `spawn_blocking`, so keep one running for as long
/// as the guard lives, or until the thread is evidently stuck.
fn hold_paused_clock(runtime: &runtime::Handle) -> Option<std::sync::mpsc::Sender<()>> {
    is_clock_paused().then(|| {
        let (guard, dropped) = std::sync::mpsc::channel();
        runtime.spawn_blocking(move || dropped.recv_timeout(Duration::from_secs(5)));
        guard
    })
}
