//! The time of day, as schedules see it.

use std::sync::Arc;
use std::time::SystemTime;

use tokio::time::Instant;

use super::sync::Mutex;

/// A time of day of a test's own choosing, for [`Builder::wall_clock`](crate::Builder::wall_clock).
///
/// It moves on with tokio's time, paused or not. Clones are the same clock.
///
/// ```
/// use std::time::{Duration, SystemTime};
///
/// use lifespan::WallClock;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let (midnight, hour) = (SystemTime::UNIX_EPOCH, Duration::from_secs(3600));
/// let clock = WallClock::at(midnight);
/// tokio::time::sleep(hour).await;
/// assert_eq!(clock.now(), midnight + hour);
/// clock.set(midnight);
/// assert_eq!(clock.now(), midnight);
/// # }
/// ```
#[derive(Clone)]
pub struct WallClock(Arc<Mutex<(SystemTime, Instant)>>);

impl WallClock {
    /// A clock that now shows `time`.
    pub fn at(time: SystemTime) -> Self {
        Self(Arc::new(Mutex::new((time, Instant::now()))))
    }

    /// Sets it forwards or back. To a schedule, a machine that slept is a clock set forwards.
    pub fn set(&self, time: SystemTime) {
        *self.0.lock() = (time, Instant::now());
    }

    /// What it shows.
    pub fn now(&self) -> SystemTime {
        let (shown, since) = *self.0.lock();
        shown + since.elapsed()
    }
}

impl std::fmt::Debug for WallClock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "WallClock({})", timestamp(self.now()))
    }
}

/// The clock of one run: the system's, unless the builder was given another.
#[derive(Clone, Default)]
pub(crate) struct Clock(pub(crate) Option<WallClock>);

impl Clock {
    pub(crate) fn now(&self) -> SystemTime {
        self.0.as_ref().map_or_else(system_time, WallClock::now)
    }
}

/// The system's time, moved by as much as a test's paused time differs from real time. Otherwise
/// a schedule would never come due in such a test. In a service the difference is zero.
fn system_time() -> SystemTime {
    let before = std::time::Instant::now();
    let (tokios, system) = (Instant::now().into_std(), SystemTime::now());
    let after = std::time::Instant::now();
    system + tokios.saturating_duration_since(after) - before.saturating_duration_since(tokios)
}

/// In UTC, as in `2027-03-28T01:00:00Z`, with milliseconds if it has any.
pub(crate) fn timestamp(time: SystemTime) -> String {
    use std::fmt::Write;

    // humantime panics before 1970, and gives an error after 9999.
    let mut text = String::new();
    let _ = write!(text, "{}", humantime::format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH)));
    text.replace(".000Z", "Z")
}
