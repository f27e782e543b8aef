//! What each signal does: the first stops, a second Ctrl-C hurries, and a third exits.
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
use crate::base::output::say;
use crate::base::sync::Mutex;
use crate::base::thread;
use crate::report::{Cause, Control, Signal};
use crate::state::Reloads;

/// Signals this close together are one, since a wrapper forwards what its process group also got.
const ECHO: Duration = Duration::from_millis(100);

/// How long a program's own handler has to begin the stop; see [`Signals::leave_to_the_program`].
const OWN_HANDLER: Duration = Duration::from_secs(3);

static SIGNALS: Mutex<Signals> = Mutex::new(Signals {
    has_handlers: false,
    last: None,
    asked: None,
    is_waiting_for_the_program: false,
    runs: Slab::new(),
});

/// Whether a signal stops a run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Interest {
    /// `serve` and `run`, which install the handlers.
    Always,
    /// `scope`, `start` and `stop_on`. If another run has installed the handlers, a signal can no
    /// longer kill the process. So it stops this run, unless the program begins a stop by itself.
    UnlessHandled,
}

struct Signals {
    has_handlers: bool,
    /// When the latest signal came.
    last: Option<Instant>,
    /// The signal that asked the process to stop. No lifespan starts after it.
    asked: Option<Signal>,
    is_waiting_for_the_program: bool,
    /// Every lifespan that is up, however it was started.
    runs: Slab<Registered>,
}

struct Registered {
    interest: Interest,
    control: Control,
    deadline: Deadline,
    /// Set if SIGHUP asks it for a reload, and not to stop.
    on_hang_up: Option<Arc<Reloads>>,
    /// 1 once a signal has asked it to stop, 2 once it is hurried.
    urgency: u32,
    /// The process is meant to end with this run.
    ends_the_process: bool,
}

/// Registers the run until the future is dropped.
pub(crate) fn listen(
    control: &Control,
    interest: Interest,
    stop_timeout: Duration,
    on_hang_up: Option<Arc<Reloads>>,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut signals = SIGNALS.lock();
    signals.catch_up();
    if interest == Interest::Always && !signals.has_handlers {
        os::take(|| SIGNALS.lock().catch_up())?;
        signals.has_handlers = true;
    }
    #[cfg(unix)]
    if interest == Interest::Always && on_hang_up.is_some() {
        os::hear_hang_ups(|| _ = SIGNALS.lock().ask_for_reloads())?;
    }
    let control = control.clone();
    // A request or a release of a service that is still stopping may open a `scope` of its own.
    let is_nested = interest != Interest::Always && !signals.runs.is_empty();
    if let Some(signal) = signals.asked.filter(|_| !is_nested) {
        control.stop(Cause::Signal(signal));
    }
    let subscription = Subscription(signals.runs.insert(Registered {
        interest,
        control: control.clone(),
        deadline: Deadline::new(stop_timeout),
        on_hang_up,
        urgency: 0,
        ends_the_process: false,
    }));
    Ok(async move {
        let subscription = subscription;
        if interest == Interest::Always {
            control.stopping.cancelled().await;
            SIGNALS.lock().runs[subscription.0].deadline.arm();
        }
        std::future::pending().await
    })
}

impl Signals {
    /// Acts on the signals that have arrived. A run that begins or ends calls this first, so that a
    /// signal meets the runs that were up when it came, however late our thread wakes.
    fn catch_up(&mut self) {
        os::arrived().into_iter().for_each(|signal| self.receive(signal));
    }

    fn any_takes_signals(&self) -> bool {
        self.runs.iter().any(|(_, run)| run.interest == Interest::Always)
    }

    /// False if no run reloads on SIGHUP.
    fn ask_for_reloads(&self) -> bool {
        let runs = self.runs.iter().filter(|(_, run)| run.interest == Interest::Always);
        let reloading: Vec<_> = runs.filter_map(|(_, run)| run.on_hang_up.as_ref()).collect();
        reloading.iter().for_each(|reloads| reloads.ask(|request| request.whole = true));
        !reloading.is_empty()
    }

    fn receive(&mut self, signal: Signal) {
        if signal == Signal::HANG_UP && self.ask_for_reloads() {
            return;
        }
        let is_echo = self.last.replace(Instant::now()).is_some_and(|last| last.elapsed() < ECHO);
        let (is_ours, is_left) = (self.any_takes_signals(), os::had_a_handler(signal));
        if !is_ours && is_left {
            return;
        }
        if self.runs.is_empty() {
            // After a SIGTERM, the deadline of the run that got it ends the process.
            let is_repeat = signal.terminates && self.asked.is_some_and(|first| first.terminates);
            if !is_echo && !is_repeat {
                os::act_as_by_default(signal);
            }
            return;
        }
        // A program may have come to use SIGHUP for something else, such as reopening its log.
        if !is_ours && signal == Signal::HANG_UP {
            return;
        }
        self.asked = self.asked.filter(|_| !signal.terminates).or(Some(signal));
        for (_, run) in &mut self.runs {
            match run.interest {
                Interest::Always => run.receive(signal, is_echo),
                Interest::UnlessHandled => run.ends_the_process |= signal.terminates,
            }
        }
        if !is_left && self.runs.iter().any(|(_, run)| run.interest != Interest::Always) {
            self.leave_to_the_program(signal);
        }
    }

    /// We cannot see a handler that the program installed after ours. So the runs that take no
    /// signals are stopped only after a while in which no run was stopping.
    fn leave_to_the_program(&mut self, signal: Signal) {
        let wait = move || {
            loop {
                std::thread::sleep(OWN_HANDLER);
                let mut signals = SIGNALS.lock();
                if signals.runs.iter().any(|(_, run)| run.control.is_stopping()) {
                    continue;
                }
                signals.is_waiting_for_the_program = false;
                let is_any_left = !signals.runs.is_empty();
                for (_, run) in &mut signals.runs {
                    (run.interest, run.ends_the_process) = (Interest::Always, true);
                    run.receive(signal, false);
                }
                drop(signals);
                if is_any_left {
                    say(format_args!("nothing has acted on {}; stopping", signal.name));
                }
                return;
            }
        };
        if !self.is_waiting_for_the_program {
            let thread = thread::spawn("lifespan-signals", Box::new(wait));
            self.is_waiting_for_the_program = thread.is_ok();
        }
    }
}

impl Registered {
    fn receive(&mut self, signal: Signal, is_echo: bool) {
        // A Ctrl-C normally comes back as an error, and the caller decides. But a run that was already
        // stopping returns as if none had come, so then only the deadline can honour it.
        self.ends_the_process |=
            signal.terminates || (self.urgency == 0 && self.control.is_stopping());
        // Platforms repeat their SIGTERM, so only a person's Ctrl-C is a call to hurry.
        if self.urgency > 0 && (signal.terminates || is_echo) {
            return;
        }
        self.urgency += 1;
        match self.urgency {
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
        let mut signals = SIGNALS.lock();
        signals.catch_up();
        let mut run = signals.runs.remove(self.0);
        if run.ends_the_process && signals.runs.is_empty() {
            run.deadline.arm();
            run.deadline.outlive_the_run();
        } else if run.ends_the_process {
            // Hand the exit over to the other runs. This run's deadline could end the process in
            // the middle of their releases.
            signals.runs.iter_mut().for_each(|(_, other)| other.ends_the_process = true);
        }
    }
}
