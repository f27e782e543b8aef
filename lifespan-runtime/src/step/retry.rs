//! How often to try again, and how long to wait in between.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use crate::base::time::LONGEST;

/// The value of a resource's `retry` key, for when a bare number is not enough.
///
/// Delays double from 100 ms up to 10 s, and jitter lengthens each by up to as much again.
///
/// ```
/// use lifespan::{Retry, lifespan};
/// use std::time::Duration;
/// # async fn connect() -> std::io::Result<String> { Ok(String::new()) }
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = connect().await?, retry = Retry::times(5).min_delay(Duration::from_secs(1)))]
///     broker: String,
/// }
/// # #[tokio::main] async fn main() { App::builder().scope(async |_| ()).await.unwrap() }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Retry {
    pub(crate) times: u32,
    min_delay: Duration,
    max_delay: Duration,
}

/// No further attempts, and the usual delays.
impl Default for Retry {
    fn default() -> Self {
        Self::times(0)
    }
}

impl Retry {
    /// That many more attempts after the first.
    pub const fn times(times: u32) -> Self {
        Self { times, min_delay: Duration::from_millis(100), max_delay: Duration::from_secs(10) }
    }

    /// The first delay. It raises a `max_delay` that is shorter.
    pub const fn min_delay(self, min_delay: Duration) -> Self {
        Self { min_delay, ..self }
    }

    /// The delay at which the doubling stops. It lowers a `min_delay` that is longer.
    pub const fn max_delay(self, max_delay: Duration) -> Self {
        let lowers = max_delay.as_nanos() < self.min_delay.as_nanos();
        Self { min_delay: if lowers { max_delay } else { self.min_delay }, max_delay, ..self }
    }

    /// The delays, without end: a degraded resource and a restarted task never give up.
    pub(crate) fn delays(self) -> impl Iterator<Item = Duration> + Send {
        let min_delay = self.min_delay.clamp(Duration::from_millis(1), LONGEST);
        ExponentialBuilder::new()
            .with_min_delay(min_delay)
            .with_max_delay(self.max_delay.clamp(min_delay, LONGEST))
            .with_jitter()
            .without_max_times()
            .build()
    }
}
