//! SIGTERM, SIGINT, SIGHUP and SIGQUIT.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fs, io, process};

use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

use crate::base::thread;
use crate::report::Signal;

const TERMINATE: Signal = Signal { name: "SIGTERM", number: 15, terminates: true };
const INTERRUPT: Signal = Signal { name: "SIGINT", number: 2, terminates: false };
const QUIT: Signal = Signal { name: "SIGQUIT", number: 3, terminates: true };

static TAKEN: OnceLock<Vec<Taken>> = OnceLock::new();

struct Taken {
    signal: Signal,
    had_a_handler: bool,
    has_arrived: Arc<AtomicBool>,
}

/// Installs the handlers, which call `wake`. They can never be removed again, so once no run is
/// left, [`act_as_by_default`] imitates the default.
pub(super) fn take(wake: fn()) -> io::Result<()> {
    let is_free = |signal: &Signal| !is_in("SigIgn:", *signal) && !is_in("SigCgt:", *signal);
    let all = [TERMINATE, INTERRUPT].into_iter();
    let all = all.chain([Signal::HANG_UP, QUIT].into_iter().filter(is_free)).map(|signal| Taken {
        signal,
        had_a_handler: is_in("SigCgt:", signal),
        has_arrived: Arc::default(),
    });
    let taken = TAKEN.get_or_init(|| all.collect());
    for Taken { signal, has_arrived, .. } in taken {
        flag::register(signal.number.into(), has_arrived.clone())?;
    }
    let mut signals = Signals::new(taken.iter().map(|taken| i32::from(taken.signal.number)))?;
    let listen = move || {
        wake();
        signals.forever().for_each(|_| wake());
    };
    thread::spawn("lifespan-signals", Box::new(listen))
}

/// Calls `reload` on each SIGHUP, if `take` has left that signal alone. A handler that the program
/// already has still runs, and a SIGHUP that was ignored still ends nothing.
pub(super) fn hear_hang_ups(reload: fn()) -> io::Result<()> {
    static IS_HEARD: AtomicBool = AtomicBool::new(false);
    let is_taken = TAKEN.get().into_iter().flatten().any(|taken| taken.signal == Signal::HANG_UP);
    if is_taken || IS_HEARD.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
    let mut signals = Signals::new([i32::from(Signal::HANG_UP.number)])?;
    let listen = move || signals.forever().for_each(|_| reload());
    thread::spawn("lifespan-sighup", Box::new(listen))
}

/// Whether the process ignores the signal (`SigIgn:`), as under `nohup`, or has a handler for it
/// (`SigCgt:`). Only Linux tells that without unsafe code.
fn is_in(mask: &str, signal: Signal) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix(mask));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal.number - 1) & 1 == 1)
}

/// Whether the program had installed a handler of its own before we did.
pub(super) fn had_a_handler(signal: Signal) -> bool {
    TAKEN.get().into_iter().flatten().any(|taken| taken.signal == signal && taken.had_a_handler)
}

/// The signals since the last call.
pub(super) fn arrived() -> Vec<Signal> {
    let taken = TAKEN.get().into_iter().flatten();
    taken.filter(|it| it.has_arrived.swap(false, Ordering::SeqCst)).map(|it| it.signal).collect()
}

pub(super) fn act_as_by_default(signal: Signal) -> ! {
    // The kernel does not let PID 1 die of a signal, and the imitation would then abort.
    if process::id() != 1 {
        let _ = low_level::emulate_default_handler(signal.number.into());
    }
    exit(128 + signal.number)
}

/// Without running exit handlers, which could wait on whatever is stuck.
pub(super) fn exit(code: u8) -> ! {
    low_level::exit(code.into())
}
