//! Tells systemd how a `Type=notify` service is doing.

use std::ffi::OsStr;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{env, io};

use sd_notify::NotifyState;
use tokio::time::sleep;

use crate::base::output::log_error;
use crate::report::{Event, Phase, Reporter};

/// When systemd's time limit passes, it only kills, whereas ours name the step that overran. So we
/// keep extending systemd's. If the runtime stalls the extensions cease, and its limit applies.
const EXTEND_EVERY: Duration = Duration::from_secs(1);
const EXTENSION: NotifyState<'_> = NotifyState::ExtendTimeoutUsec(15_000_000);

/// systemd knows one state for the whole process.
static IS_RELOADING: AtomicBool = AtomicBool::new(false);

pub(crate) fn listen(event: Event<'_>) {
    match event {
        Event::Phase { phase: Phase::Ready, .. } => notify(&[NotifyState::Ready]),
        Event::ReloadBegan { whole: true } => {
            // systemd tells this reload from an earlier one by the time.
            match NotifyState::monotonic_usec_now() {
                Ok(now) => notify(&[NotifyState::Reloading, now]),
                Err(error) => log_error("cannot read the clock for systemd", error),
            }
            IS_RELOADING.store(true, SeqCst);
        }
        Event::Reload { whole: true, .. } => {
            IS_RELOADING.store(false, SeqCst);
            notify(&[NotifyState::Ready]);
        }
        Event::Stop { .. } => notify(&[NotifyState::Stopping, EXTENSION]),
        _ => {}
    }
}

/// Sends the messages that come on a timer.
pub(crate) async fn keep_informed(reporter: &Reporter) {
    // No timers in a process that has no one to tell.
    if env::var_os("NOTIFY_SOCKET").is_some() {
        tokio::join!(extend_timeouts(reporter), show_signs_of_life());
    }
}

async fn extend_timeouts(reporter: &Reporter) {
    loop {
        if reporter.phase() != Phase::Ready || IS_RELOADING.load(SeqCst) {
            notify(&[EXTENSION]);
        }
        sleep(EXTEND_EVERY).await;
    }
}

/// For `WatchdogSec`. These come from the runtime, so they end when it stalls.
async fn show_signs_of_life() {
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    loop {
        notify(&[NotifyState::Watchdog]);
        sleep(limit / 2).await;
    }
}

fn notify(states: &[NotifyState<'_>]) {
    static COMPLAINT: Once = Once::new();
    if let Err(error) = send(states) {
        COMPLAINT.call_once(|| log_error("cannot notify systemd at NOTIFY_SOCKET", error));
    }
}

/// In place of `sd_notify::notify`, which takes an abstract address for a path.
fn send(states: &[NotifyState<'_>]) -> io::Result<()> {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else { return Ok(()) };
    let message: String = states.iter().map(|state| format!("{state}\n")).collect();
    UnixDatagram::unbound()?.send_to_addr(message.as_bytes(), &address(&name)?).map(drop)
}

fn address(name: &OsStr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = name.as_encoded_bytes().strip_prefix(b"@") {
        use std::os::linux::net::SocketAddrExt;
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(name)
}
