//! How the time for a stop is divided. Time is kept back only for what has work to do.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::base::output::log;
use crate::base::time::SHORTEST_STOP;
use crate::report::{Cause, Control};

/// How long cancelled work gets to be dropped. Only a blocked thread uses it up.
pub(super) const GRACE: Duration = Duration::from_millis(200);

/// How long steps in progress get when the start is abandoned, and dropped requests get to end.
pub(super) const SETTLE: Duration = Duration::from_secs(1);

/// After many slow releases, each of the rest still gets this long.
pub(super) const SHORTEST_RELEASE: Duration = Duration::from_millis(20);

/// What it takes to bring a field down.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Teardown {
    #[default]
    Nothing,
    /// Its value has a `Drop`, which mostly frees memory.
    Drop,
    /// It has a `release`, helpers or clean-ups.
    Release,
}

/// The part of `time` that is kept back for drops.
pub(super) fn for_drops(time: Duration) -> Duration {
    (time / 20).min(Duration::from_secs(1))
}

/// The settings of the stop.
#[derive(Clone, Copy)]
pub(crate) struct StopTiming {
    pub(crate) timeout: Duration,
    pub(crate) drain_delay: Option<Duration>,
    /// In place of a `drain_delay` that is not set, if the platform ends a process with servers.
    pub(crate) platform_drain: Duration,
}

impl StopTiming {
    pub(super) fn drain_delay(self, cause: Cause, has_servers: bool) -> Duration {
        let terminated = has_servers && matches!(cause, Cause::Signal(signal) if signal.terminates);
        self.drain_delay.or(terminated.then_some(self.platform_drain)).unwrap_or_default()
    }
}

pub(crate) struct Budget {
    pub(super) began: Instant,
    drained_by: Instant,
    /// `on_drain` may outlast the drain until then, which takes time from the requests.
    drain_hooks_by: Instant,
    /// The requests' deadline if a task has work to do after them.
    requests_by: Instant,
    requests_by_without_tasks: Instant,
    tasks_by: Instant,
    /// What follows the requests gets at least this long, to roll back and to let go of handles.
    after_requests: Duration,
    pub(super) releases_by: Instant,
    hurried: CancellationToken,
}

impl Budget {
    pub(crate) fn new(
        total: Duration,
        drain_delay: Duration,
        teardown: Teardown,
        control: &Control,
    ) -> Self {
        let began = Instant::now();
        let drain = drain_delay.min(total * 4 / 5);
        if drain < drain_delay {
            log!(warn, "drain_delay is cut to {drain:?}, to leave time within stop_timeout");
        }
        let (drained_by, left) = (began + drain, total - drain);
        let for_releases = if teardown == Teardown::Release { left / 5 } else { for_drops(left) };
        let releasing = drained_by + (left - for_releases);
        Self {
            began,
            drained_by,
            drain_hooks_by: drained_by + left / 5,
            requests_by: releasing - left / 5,
            requests_by_without_tasks: releasing,
            // With no time at all, a task that is told to stop still gets to hear it.
            tasks_by: releasing.max(drained_by + GRACE),
            after_requests: for_releases / 4,
            releases_by: began + total.max(SHORTEST_STOP),
            hurried: control.hurried.clone(),
        }
    }

    pub(super) fn for_one_drain_hook(&self, others_wait: bool) -> Duration {
        share_until(self.drain_hooks_by, others_wait).max(SHORTEST_RELEASE)
    }

    pub(super) async fn drain(&self) {
        self.until(self.drained_by, std::future::pending::<()>()).await;
    }

    pub(super) async fn settle(&self, work: impl Future) {
        self.until(self.requests_by.min(Instant::now() + SETTLE), work).await;
    }

    /// Returns whether `work` finished in its time, as do `for_one_task` and `for_the_rest`. The
    /// requests may go on into the tasks' share, unless `tasks_need_time` says otherwise then.
    pub(super) async fn for_requests(
        &mut self,
        work: impl Future,
        tasks_need_time: impl FnOnce() -> bool,
    ) -> bool {
        let (sooner, later) = (self.requests_by, self.requests_by_without_tasks);
        let mut work = std::pin::pin!(work);
        let finished = self.until(sooner, &mut work).await
            || (!tasks_need_time() && self.until(later, work).await);
        self.tasks_by = self.tasks_by.max(Instant::now().min(later) + self.after_requests);
        finished
    }

    pub(super) async fn for_one_task(&self, others_wait: bool, work: impl Future) -> bool {
        self.until(Instant::now() + share_until(self.tasks_by, others_wait), work).await
    }

    pub(super) async fn for_the_rest(&self, work: impl Future) -> bool {
        // Even in a hurry, what was just told to stop, or to roll back, gets a moment.
        let hurried = async {
            self.hurried.cancelled().await;
            sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            finished = timeout_at(self.tasks_by, work) => finished.is_ok(),
            () = hurried => false,
        }
    }

    /// Waits for dropped requests, without letting a blocked one use up the tasks' time.
    pub(super) async fn for_dropped_requests(&self, work: impl Future) {
        let _ = timeout(SETTLE.min(left_until(self.tasks_by) / 4), work).await;
    }

    async fn until(&self, end: Instant, work: impl Future) -> bool {
        tokio::select! {
            biased;
            _ = work => true,
            () = self.hurried.cancelled() => false,
            // A timer rounds up to the next millisecond, even if its time has come.
            () = async { if end > Instant::now() { sleep_until(end).await } } => false,
        }
    }
}

/// Half of the time that is left if others wait for their turn, and otherwise all of it.
fn share_until(end: Instant, others_wait: bool) -> Duration {
    left_until(end) / if others_wait { 2 } else { 1 }
}

pub(super) fn left_until(end: Instant) -> Duration {
    end.saturating_duration_since(Instant::now())
}
