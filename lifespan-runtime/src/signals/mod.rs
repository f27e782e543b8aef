//! What the first, second and third signal do.
//!
//! One thread receives the signals for the whole process, so all this works with a wedged runtime.

mod deadline;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use slab::Slab;

use self::deadline::Deadline;
use crate::control::{Cause, Control, Signal};
use crate::run::Run;
use crate::sync::Mutex;

/// Signals this close together are one, since a wrapper forwards what its process group also got.
const ECHO: Duration = Duration::from_millis(100);

static SIGNALS: Mutex<Signals> =
    Mutex::new(Signals { taken: false, last: None, unheeded: None, listeners: Slab::new() });

struct Signals {
    taken: bool,
    last: Option<Instant>,
    /// A SIGTERM that came while a run was stopping anyway. Its caller never hears of it, and may
    /// go on to another run, as from a migration to the service.
    unheeded: Option<Signal>,
    listeners: Slab<Listener>,
}

struct Listener {
    control: Arc<Control>,
    deadline: Deadline,
    received: u32,
    terminated: bool,
}

/// Takes the signals now, and keeps them until the future is dropped.
pub(crate) fn listen(run: &Run) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut signals = SIGNALS.lock();
    if !signals.taken {
        os::take(receive)?;
        signals.taken = true;
    }
    let control = run.control.clone();
    let mut listener = Listener {
        control: control.clone(),
        deadline: Deadline::new(run),
        received: 0,
        terminated: false,
    };
    if let Some(signal) = signals.unheeded.take() {
        listener.receive(signal);
    }
    let subscription = Subscription(signals.listeners.insert(listener));
    Ok(async move {
        let subscription = subscription;
        control.stopping.cancelled().await;
        SIGNALS.lock().listeners[subscription.0].deadline.arm();
        std::future::pending().await
    })
}

/// Returns whether the signal was dealt with. If not, it should act as by default.
fn receive(signal: Signal) -> bool {
    let mut signals = SIGNALS.lock();
    if signals.last.is_some_and(|last| last.elapsed() < ECHO) {
        return true;
    }
    signals.last = Some(Instant::now());
    if signals.listeners.is_empty() {
        return false;
    }
    let was_stopping = signals.listeners.iter().all(|(_, listener)| listener.stops_by_itself());
    if was_stopping && signal.terminates {
        signals.unheeded = Some(signal);
    }
    signals.listeners.iter_mut().for_each(|(_, listener)| listener.receive(signal));
    true
}

impl Listener {
    fn stops_by_itself(&self) -> bool {
        self.control.is_stopping() && self.received == 0
    }

    fn receive(&mut self, signal: Signal) {
        self.received += 1;
        self.terminated |= signal.terminates;
        match self.received {
            1 => {
                self.control.stop(Cause::Signal(signal));
                self.deadline.arm();
            }
            2 => self.control.hurried.cancel(),
            _ => deadline::exit(128 + signal.number, "a third signal came; exiting at once".into()),
        }
    }
}

struct Subscription(usize);

impl Drop for Subscription {
    fn drop(&mut self) {
        let listener = SIGNALS.lock().listeners.remove(self.0);
        if listener.terminated {
            listener.deadline.outlive_the_run();
        }
    }
}
