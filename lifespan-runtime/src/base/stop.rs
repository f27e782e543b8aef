//! The notice that it is time to finish.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

tokio::task_local! {
    /// Within a run of a task: whether it has asked for a [`Stop`], and so will end by itself.
    pub(crate) static WATCHES_THE_STOP: std::cell::Cell<bool>;
}

/// Resolves when its holder should finish.
///
/// It is `stop` in a task, [`Cx::stop`](crate::Cx::stop) in a helper, and an extractor or
/// [`Handle::stopping`](crate::Handle::stopping) in a handler. Each fires at its own point of the
/// teardown. Await it by value or by reference, as often as you like; it is cancel safe.
///
/// ```
/// use lifespan::{Stop, Task, lifespan};
/// use tokio::time::{Duration, sleep};
///
/// async fn sweep(stop: Stop) {
///     while !stop.is_requested() {
///         tokio::select! {
///             () = sleep(Duration::from_secs(60)) => println!("sweeping"),
///             () = &stop => println!("sweeping one last time"),
///         }
///     }
/// }
///
/// #[lifespan]
/// struct App {
///     #[task(run = sweep(stop).await)]
///     sweeper: Task,
/// }
/// # #[tokio::main] async fn main() { App::builder().scope(async |_| ()).await.unwrap() }
/// ```
#[must_use = "a `Stop` does nothing unless it is awaited or asked"]
pub struct Stop {
    token: CancellationToken,
    waiting: Option<Pin<Box<WaitForCancellationFutureOwned>>>,
}

impl Stop {
    pub(crate) fn new(token: &CancellationToken) -> Self {
        Self { token: token.clone(), waiting: None }
    }

    /// Whether it has fired.
    pub fn is_requested(&self) -> bool {
        self.token.is_cancelled()
    }
}

impl Clone for Stop {
    fn clone(&self) -> Self {
        Self::new(&self.token)
    }
}

impl Future for Stop {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { token, waiting } = self.get_mut();
        waiting.get_or_insert_with(|| Box::pin(token.clone().cancelled_owned())).as_mut().poll(cx)
    }
}

impl IntoFuture for &Stop {
    type Output = ();
    type IntoFuture = Stop;

    fn into_future(self) -> Stop {
        self.clone()
    }
}

impl fmt::Debug for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stop").field("requested", &self.is_requested()).finish()
    }
}
