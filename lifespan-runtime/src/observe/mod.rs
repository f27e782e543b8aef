//! What follows a run without steering it. Each is a listener to its events, or watches its health.

pub(crate) mod log;
#[cfg(feature = "metrics")]
pub(crate) mod metrics;
#[cfg(all(unix, feature = "systemd"))]
pub(crate) mod systemd;
pub(crate) mod timeline;
pub(crate) mod watchdog;
