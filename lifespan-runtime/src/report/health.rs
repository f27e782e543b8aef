//! The phase of a run and the status of its fields, for probes and for code.

use std::fmt;
use std::time::SystemTime;

/// Where a run is; see [`Health`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// Fields are being acquired, and then ports are bound.
    Starting,
    /// Tasks run and servers accept.
    Ready,
    /// Readiness says 503, while servers still accept.
    Draining,
    /// Listeners are closed; requests finish, and then tasks.
    Stopping,
    /// Fields are being released.
    Releasing,
    /// Teardown is over.
    Stopped,
}

/// How one field is; see [`Health`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// Its turn has not come.
    Pending,
    /// It is being acquired.
    Starting,
    /// It is in order.
    Up,
    /// `when` or `without_tasks` switched it off.
    Off,
    /// The service is ready, but this field is absent or failing under `on_error = degrade`, has an
    /// older value than it should, or is a task that waits to restart, is overdue or has skipped
    /// a run.
    Degraded,
    /// It failed, or its last check did. The service is not ready.
    Failing,
    /// It is released, or is a task that has ended.
    Down,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Starting => "starting",
            Self::Up => "up",
            Self::Off => "off",
            Self::Degraded => "degraded",
            Self::Failing => "failing",
            Self::Down => "down",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What `/readyz` says, from [`Handle::health`](crate::Handle::health).
///
/// ```
/// use lifespan::{Handle, Phase, Status, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = "none".parse()?, on_error = degrade)]
///     cache_size: Option<u32>,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let health = App::builder().scope(async |app| Handle::health(&app).await).await?;
/// assert_eq!(health.phase(), Phase::Ready);
/// assert_eq!(health.status("cache_size"), Some(Status::Degraded));
/// assert!(health.is_ready() && health.is_degraded());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Health {
    pub(super) phase: Phase,
    pub(super) fields: Vec<(String, Status)>,
    /// By path, the tasks that have either time.
    pub(crate) tasks: Vec<(String, TaskTimes)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TaskTimes {
    pub(crate) last_success: Option<SystemTime>,
    pub(crate) next_run: Option<SystemTime>,
}

impl Health {
    /// The phase of the run.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Whether the phase is [`Phase::Ready`] and no field is [`Status::Failing`].
    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Ready && self.fields().all(|(_, status)| status != Status::Failing)
    }

    /// Whether any field is [`Status::Degraded`].
    pub fn is_degraded(&self) -> bool {
        self.fields().any(|(_, status)| status == Status::Degraded)
    }

    /// The resources, tasks, hooks and mounts by path, in declaration order.
    pub fn fields(&self) -> impl Iterator<Item = (&str, Status)> {
        self.fields.iter().map(|(path, status)| (path.as_str(), *status))
    }

    /// The status of the field with this path, such as `db` or `billing.db`.
    pub fn status(&self, path: &str) -> Option<Status> {
        self.fields().find_map(|(field, status)| (field == path).then_some(status))
    }

    /// When a run of the periodic or `once` task with this path last succeeded, in this process.
    ///
    /// ```
    /// use std::time::{Duration, SystemTime};
    ///
    /// use lifespan::{Handle, Task, WallClock, lifespan};
    ///
    /// #[lifespan]
    /// struct App {
    ///     #[task(run = println!("sweeping"), every = "1h")]
    ///     sweep: Task,
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), lifespan::Error> {
    /// let (midnight, hour) = (SystemTime::UNIX_EPOCH, Duration::from_secs(3600));
    /// let builder = App::builder().wall_clock(WallClock::at(midnight));
    /// let health = builder.scope(async |app| {
    ///     tokio::time::sleep(hour * 3 / 2).await;
    ///     Handle::health(&app).await
    /// }).await?;
    /// assert_eq!(health.last_success("sweep"), Some(midnight + hour));
    /// assert_eq!(health.next_run("sweep"), Some(midnight + 2 * hour));
    /// # Ok(()) }
    /// ```
    pub fn last_success(&self, task: &str) -> Option<SystemTime> {
        self.times(task)?.last_success
    }

    /// When the next run of the task with this path is planned. While a periodic run is in
    /// progress, it is that run's time. See [`last_success`](Self::last_success) for an example.
    pub fn next_run(&self, task: &str) -> Option<SystemTime> {
        self.times(task)?.next_run
    }

    fn times(&self, task: &str) -> Option<TaskTimes> {
        self.tasks.iter().find_map(|(path, times)| (path == task).then_some(*times))
    }
}
