//! Ends the process if the stop cannot, because the runtime is wedged or will not shut down.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::runtime;

use crate::base::output::say;
use crate::base::thread;
use crate::base::time::{RAISE_STOP_TIMEOUT, SHORTEST_STOP};

/// Lets a supervisor that ran out of time give its own report, which says more.
const MARGIN: Duration = Duration::from_millis(500);

const NUDGE_EVERY: Duration = Duration::from_millis(50);

/// Disarmed when it is dropped.
pub(super) struct Deadline {
    limit: Duration,
    runtime: runtime::Handle,
    /// A message says that the run has ended.
    armed: Option<mpsc::Sender<()>>,
}

impl Deadline {
    pub(super) fn new(stop_timeout: Duration) -> Self {
        let limit = stop_timeout.max(SHORTEST_STOP);
        Self { limit, runtime: runtime::Handle::current(), armed: None }
    }

    pub(super) fn arm(&mut self) {
        if self.armed.is_none() {
            let (armed, news) = mpsc::channel();
            self.armed = Some(armed);
            let (limit, runtime) = (self.limit, self.runtime.clone());
            // If no thread can be started, the engine's own deadline still holds, unless the
            // runtime is blocked.
            let _ = thread::spawn(
                "lifespan-deadline",
                Box::new(move || enforce(limit, &runtime, &news)),
            );
        }
    }

    /// Keeps the deadline armed after the run has ended. After a SIGTERM the process is meant to
    /// end, but dropping a runtime waits for ever on a blocked thread.
    pub(super) fn outlive_the_run(self) {
        self.armed.map(|armed| armed.send(()));
    }
}

fn enforce(limit: Duration, runtime: &runtime::Handle, news: &mpsc::Receiver<()>) {
    let end = Instant::now() + limit + MARGIN;
    let left = || end.saturating_duration_since(Instant::now());
    let why = loop {
        match news.recv_timeout(left().min(NUDGE_EVERY)) {
            Err(RecvTimeoutError::Disconnected) => return,
            Ok(()) => {
                sleep(left());
                break "the teardown is over, but the process is held up, as by a blocked thread";
            }
            Err(RecvTimeoutError::Timeout) if left().is_zero() => {
                break "the teardown is stuck, as when code blocks the runtime's threads";
            }
            // A worker that blocks may have been the one to drive tokio's timers. Waking a sleeping
            // worker makes it take them over.
            Err(RecvTimeoutError::Timeout) => drop(runtime.spawn(async {}.boxed())),
        }
    };
    exit(1, format!("exiting {limit:?} after the stop began ({RAISE_STOP_TIMEOUT}): {why}"));
}

pub(super) fn exit(code: u8, why: String) -> ! {
    // Writing can block too: on a full pipe, or on a lock that the wedged thread holds.
    let (written, done) = mpsc::channel::<()>();
    let write = move || {
        say(why);
        drop(written);
    };
    let _ = thread::spawn("lifespan-exit", Box::new(write));
    let _ = done.recv_timeout(Duration::from_millis(200));
    super::os::exit(code)
}
