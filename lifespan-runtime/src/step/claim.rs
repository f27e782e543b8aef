//! What `claim = ..` takes on a task: a way for replicas to agree on who makes a run.

use std::sync::Arc;
use std::time::SystemTime;

use crate::report::BoxError;

/// Gives each scheduled run of a task to one of any number of replicas.
///
/// `lifespan-resources` has it for SQL databases and Redis. The expression of `claim` is evaluated
/// before each run, so it sees the current value of every field.
///
/// A claim is never given back: a replica whose clock is slower asks for the same instant after
/// the run has ended, and must be refused. So remember each claim for a day, or longer.
///
/// ```
/// use std::collections::HashSet;
/// use std::sync::{Arc, Mutex};
/// use std::time::{Duration, SystemTime};
///
/// use lifespan::{BoxError, Claim, Task, WallClock, lifespan};
///
/// #[derive(Default)]
/// struct InMemory(Mutex<HashSet<(String, SystemTime)>>);
///
/// impl Claim for InMemory {
///     async fn claim(&self, task: &str, instant: SystemTime) -> Result<bool, BoxError> {
///         Ok(self.0.lock().unwrap().insert((task.to_owned(), instant)))
///     }
/// }
///
/// #[lifespan]
/// struct Replica {
///     #[input]
///     store: Arc<InMemory>,
///     #[input]
///     sent: std::sync::mpsc::Sender<()>,
///     #[task(run = sent.send(())?, every = "1h", claim = store)]
///     report: Task,
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), lifespan::Error> {
/// let (store, (sent, reports)) = (Arc::default(), std::sync::mpsc::channel());
/// let clock = WallClock::at(SystemTime::UNIX_EPOCH + Duration::from_secs(1800));
/// let replica = || {
///     let builder = Replica::builder(Arc::clone(&store), sent.clone()).wall_clock(clock.clone());
///     builder.scope(async |_| tokio::time::sleep(Duration::from_secs(3 * 3600)).await)
/// };
/// tokio::try_join!(replica(), replica())?;
/// assert_eq!(reports.try_iter().count(), 3);
/// # Ok(()) }
/// ```
#[diagnostic::on_unimplemented(
    message = "`claim` needs a `lifespan::Claim`, but this gives `{Self}`",
    label = "not a store of claims",
    note = "for a pool or a connection, use `claims(..)` from `lifespan_resources::sqlx` or `::redis`",
    note = "for a future, add `.await`; for a `Result`, add `?`"
)]
pub trait Claim: Send + Sync {
    /// Gives `true` to the first caller with this `task` and `instant`, and `false` to all others.
    ///
    /// `task` is the field's path, such as `billing.report`. `instant` is when the run is
    /// scheduled, in whole milliseconds, and is the same in every replica. After an error the
    /// call may be repeated, and after 10 s its future is dropped.
    fn claim(
        &self,
        task: &str,
        instant: SystemTime,
    ) -> impl Future<Output = Result<bool, BoxError>> + Send;
}

#[diagnostic::do_not_recommend]
impl<C: Claim> Claim for &C {
    async fn claim(&self, task: &str, instant: SystemTime) -> Result<bool, BoxError> {
        C::claim(self, task, instant).await
    }
}

#[diagnostic::do_not_recommend]
impl<C: Claim> Claim for Arc<C> {
    async fn claim(&self, task: &str, instant: SystemTime) -> Result<bool, BoxError> {
        C::claim(self, task, instant).await
    }
}
