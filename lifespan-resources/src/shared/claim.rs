//! The rules that every store of claims follows. They are part of the stored format: replicas of
//! two versions share a store during a rollout.

use std::time::{SystemTime, UNIX_EPOCH};

const HOUR_MS: i64 = 60 * 60 * 1000;

/// A store grants no instant that is further than this from its own clock.
pub(crate) const WINDOW_MS: i64 = 24 * HOUR_MS;

/// A store keeps a claim for this long after its instant. That is longer than the window, so an
/// instant that it has forgotten is refused, and not granted again.
pub(crate) const KEEP_MS: i64 = WINDOW_MS + HOUR_MS;

/// MySQL may cut a longer name to fit its column, which would make two names one.
const LONGEST_NAME: usize = 255;

/// What a claim is for.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) service: &'a str,
    pub(crate) task: &'a str,
    /// Milliseconds since the epoch.
    pub(crate) instant: i64,
}

impl<'a> Key<'a> {
    pub(crate) fn new(service: &'a str, task: &'a str, time: SystemTime) -> Result<Self, String> {
        for (kind, name) in [("service", service), ("task", task)] {
            if name.is_empty() || name.len() > LONGEST_NAME || name.contains('\0') {
                return Err(format!(
                    "the {kind}'s name in a claim must have 1 to {LONGEST_NAME} bytes and no NUL, \
                     but it is {name:?}"
                ));
            }
        }
        let (sign, distance) = match time.duration_since(UNIX_EPOCH) {
            Ok(after) => (1, after),
            Err(before) => (-1, before.duration()),
        };
        let instant = sign * i64::try_from(distance.as_millis()).unwrap_or(i64::MAX);
        Ok(Self { service, task, instant })
    }

    /// Explains the refusal of an instant outside the window. `store_clock` is in milliseconds too.
    pub(crate) fn ensure_near(&self, store_clock: i64) -> Result<(), String> {
        let ahead = self.instant.saturating_sub(store_clock);
        if (-WINDOW_MS..=WINDOW_MS).contains(&ahead) {
            return Ok(());
        }
        let hours = (ahead / HOUR_MS).abs();
        let side = if ahead > 0 { "ahead of" } else { "behind" };
        Err(format!(
            "the instant is {hours} hours {side} the store's clock, and a claim must be within a \
             day of it: check this machine's clock and the store's"
        ))
    }
}
