//! The type of a `#[task]` field.

use tokio_util::sync::CancellationToken;

/// The type of a `#[task]` field. Through it, handlers and later tasks can see whether it has ended.
///
/// ```
/// use lifespan::{Task, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[task(run = println!("warming the cache"), once)]
///     warm_up: Task,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// App::builder()
///     .scope(async |app| {
///         app.warm_up().finished().await;
///         assert!(app.warm_up().is_finished());
///     })
///     .await
/// # }
/// ```
#[derive(Debug)]
pub struct Task {
    pub(crate) finished: CancellationToken,
}

impl Task {
    /// Whether all of its workers have ended for good. A task that is switched off has.
    pub fn is_finished(&self) -> bool {
        self.finished.is_cancelled()
    }

    /// Waits until [`is_finished`](Self::is_finished). It is cancel safe.
    pub async fn finished(&self) {
        self.finished.cancelled().await;
    }
}
