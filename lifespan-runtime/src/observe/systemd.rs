//! Tells systemd how a `Type=notify` service is doing.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::time::sleep;

use crate::Phase;
use crate::journal::log_error;
use crate::run::Run;

/// Every step has a limit of its own, which names it when it overruns; systemd's would only kill.
/// So systemd's is pushed back for as long as the runtime turns, and ends a wedged process alone.
const EXTEND_EVERY: Duration = Duration::from_secs(1);
const EXTENSION: NotifyState<'_> = NotifyState::ExtendTimeoutUsec(15_000_000);

#[derive(Default)]
pub(super) struct Systemd {
    complained: AtomicBool,
}

impl Systemd {
    pub(super) fn ready(&self) {
        self.notify(&[NotifyState::Ready]);
    }

    pub(super) fn stopping(&self) {
        self.notify(&[NotifyState::Stopping, EXTENSION]);
    }

    pub(super) async fn keep_informed(&self, run: &Run) {
        // No timers in a process that has no one to tell.
        if env::var_os("NOTIFY_SOCKET").is_some() {
            tokio::join!(self.extend_timeouts(run), self.show_signs_of_life());
        }
    }

    async fn extend_timeouts(&self, run: &Run) {
        loop {
            if run.board.phase() == Phase::Ready {
                run.control.stopping.cancelled().await;
            } else {
                self.notify(&[EXTENSION]);
            }
            sleep(EXTEND_EVERY).await;
        }
    }

    /// For `WatchdogSec`. These come from the runtime, so they end when it stalls.
    async fn show_signs_of_life(&self) {
        let Some(limit) = sd_notify::watchdog_enabled() else { return };
        loop {
            self.notify(&[NotifyState::Watchdog]);
            sleep(limit / 2).await;
        }
    }

    fn notify(&self, states: &[NotifyState<'_>]) {
        if let Err(error) = sd_notify::notify(states)
            && !self.complained.swap(true, Ordering::Relaxed)
        {
            log_error("cannot notify systemd at NOTIFY_SOCKET", error);
        }
    }
}
