//! Everything that happens in a run, as data.

use std::panic::Location;
use std::time::{Duration, SystemTime};

use super::{Action, Failure, Phase, Status};

/// Something that has happened in a run, from [`Builder::on_event`](crate::Builder::on_event).
///
/// The log, the timeline, systemd and metrics all hear these same events. A field is named by its
/// path, such as `db` or `billing.db`.
///
/// ```
/// use lifespan::{Event, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = 80)]
///     port: u16,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let (sender, steps) = std::sync::mpsc::channel();
/// let builder = App::builder().on_event(move |event| {
///     if let Event::Step { field, action, succeeded: true, .. } = event {
///         let _ = sender.send(format!("{action} {field}"));
///     }
/// });
/// builder.scope(async |_| ()).await?;
/// assert_eq!(Vec::from_iter(steps.try_iter()), ["acquire port", "release port"]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's documentation explains its fields")]
pub enum Event<'a> {
    /// The run has entered `phase`, `elapsed` after its start began or, later on, its stop.
    #[non_exhaustive]
    Phase { phase: Phase, elapsed: Duration },
    /// The stop begins. `cause` is a signal's name, `failure`, `requested` or `stop_on`.
    #[non_exhaustive]
    Stop { cause: &'a str },
    /// A server accepts connections at `address`.
    #[non_exhaustive]
    Listening { address: &'a str },
    /// A field's status in [`Health`](crate::Health) has changed.
    #[non_exhaustive]
    Status { field: &'a str, from: Status, to: Status },
    /// None of a field's code runs: the builder has `replaced` its value, or is `without_tasks`.
    #[non_exhaustive]
    Skipped { field: &'a str, replaced: bool },
    /// One attempt to acquire, a check, a claim, a run of a task, an `on_drain` or a release has
    /// ended. If it has not `succeeded`, another event has the cause, unless a check or a claim
    /// has only failed again.
    #[non_exhaustive]
    Step { field: &'a str, action: Action, took: Duration, succeeded: bool },
    /// An acquire or a release has gone on for another 5 s.
    #[non_exhaustive]
    SlowStep { field: &'a str, action: Action, elapsed: Duration },
    /// The stop has waited another 5 s for `requests`, for the tasks that it names, or for `handles`.
    #[non_exhaustive]
    SlowStop { waiting_for: &'a str, elapsed: Duration },
    /// An acquire with `retry`, or a task, has failed and is tried again after `delay`. A failed
    /// attempt in the background is a `Setback`.
    #[non_exhaustive]
    Retry { failure: &'a Failure, delay: Duration },
    /// A task's next run is planned for `at`. Under `claim`, another replica may make it.
    #[non_exhaustive]
    TaskScheduled { field: &'a str, at: SystemTime },
    /// A run of a periodic or `once` task has succeeded, and ended `at` this time.
    #[non_exhaustive]
    TaskSucceeded { field: &'a str, at: SystemTime },
    /// A reload begins: of the `whole` service, or for some field's timer or stream.
    #[non_exhaustive]
    ReloadBegan { whole: bool },
    /// It has ended, and `replaced` these fields. If it has not `succeeded`, nothing has changed.
    #[non_exhaustive]
    Reload { whole: bool, replaced: &'a [String], took: Duration, succeeded: bool },
    /// A reload or healing has published a new value of a resource, or that it `is_absent`.
    #[non_exhaustive]
    Replaced { field: &'a str, is_absent: bool },
    /// A field with `on_change = keep` stays as it is, although what it mentions has `changed`.
    #[non_exhaustive]
    Outdated { field: &'a str, changed: &'a str },
    /// Another failure that the run survives. `next` says how.
    #[non_exhaustive]
    Setback { failure: &'a Failure, next: &'a str },
    /// A failure that fails the run, and that its [`Error`](crate::Error) will have.
    #[non_exhaustive]
    Failed { failure: &'a Failure },
    /// A per-request field has failed in one request.
    #[non_exhaustive]
    RequestFailed { failure: &'a Failure },
    /// Work spawned at `site` has panicked, or has given an `Err` that nobody awaited.
    #[non_exhaustive]
    SpawnFailed { site: &'static Location<'static>, error: &'a str },
    /// A server has dropped a request before its whole answer was sent. `path` has no query.
    #[non_exhaustive]
    RequestDropped { method: &'a str, path: &'a str, cause: DropCause },
    /// A server has dropped connections that it never read, so their requests are unknown.
    #[non_exhaustive]
    ConnectionsDropped { reason: &'a str },
    /// In the stop, the requests have ended or been dropped, after `took`.
    #[non_exhaustive]
    RequestsEnded { took: Duration },
    /// A task was told to stop `took` ago. It has `ended`, or else its share of the time has.
    #[non_exhaustive]
    TaskStopped { field: &'a str, took: Duration, ended: bool },
}

/// Why a request got no whole answer, in [`Event::RequestDropped`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DropCause {
    /// Its time ran out, or its client hung up, during the stop.
    Stop,
    /// Its client took none of the response for too long.
    Stall,
}
