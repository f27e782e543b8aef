//! Lengths of time that several layers agree on, the settings that raise a limit, and whether
//! tokio's time is paused.

use std::time::Duration;

/// How often something that is still going on is logged.
pub(crate) const SLOW: Duration = Duration::from_secs(5);

/// However short `stop_timeout` is, releases may go on until this long after the stop began.
pub(crate) const SHORTEST_STOP: Duration = Duration::from_secs(1);

/// As good as for ever, and safe to add to an `Instant`.
pub(crate) const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

pub(crate) const RAISE_TIMEOUT: &str = "its `timeout`";
pub(crate) const RAISE_CHECK_TIMEOUT: &str = "its `check_timeout`";
pub(crate) const RAISE_RELEASE_TIMEOUT: &str = "its `release_timeout`";
pub(crate) const RAISE_STEP_TIMEOUT: &str = "`step_timeout` or LIFESPAN_STEP_TIMEOUT";
pub(crate) const RAISE_STOP_TIMEOUT: &str = "`stop_timeout` or LIFESPAN_STOP_TIMEOUT";

/// tokio has no call for this. Its clock is paused if it stands still while the real one moves.
pub(crate) fn is_clock_paused() -> bool {
    let (before, real) = (tokio::time::Instant::now(), std::time::Instant::now());
    while real.elapsed().is_zero() {
        std::hint::spin_loop();
    }
    before.elapsed().is_zero()
}
