//! SIGTERM, SIGINT, SIGHUP and SIGQUIT.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fs, io, process, thread};

use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

use crate::report::Signal;

const TERMINATE: Signal = Signal { name: "SIGTERM", number: 15, terminates: true };
const INTERRUPT: Signal = Signal { name: "SIGINT", number: 2, terminates: false };
const QUIT: Signal = Signal { name: "SIGQUIT", number: 3, terminates: true };

/// Each signal that was taken, with the flag that its handler sets.
static TAKEN: OnceLock<Vec<(Signal, Arc<AtomicBool>)>> = OnceLock::new();

/// For the rest of the process: a handler cannot be removed again, only imitate the default.
pub(super) fn take(wake: fn()) -> io::Result<()> {
    let optional = [Signal::HANG_UP, QUIT].into_iter().filter(|signal| would_kill(*signal));
    let all = [TERMINATE, INTERRUPT].into_iter().chain(optional);
    let taken = TAKEN.get_or_init(|| all.map(|signal| (signal, Arc::default())).collect());
    for (signal, has_arrived) in taken {
        flag::register(signal.number.into(), has_arrived.clone())?;
    }
    let mut signals = Signals::new(taken.iter().map(|(signal, _)| i32::from(signal.number)))?;
    let listen = move || {
        wake();
        signals.forever().for_each(|_| wake());
    };
    thread::Builder::new().name("lifespan-signals".into()).spawn(listen)?;
    Ok(())
}

/// False if it is ignored, as under `nohup`, or if the program has a handler for it. Only Linux
/// tells that without unsafe code.
fn would_kill(signal: Signal) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let masks = status.lines().filter_map(|line| {
        let mask = line.strip_prefix("SigIgn:").or_else(|| line.strip_prefix("SigCgt:"))?;
        u128::from_str_radix(mask.trim(), 16).ok()
    });
    masks.fold(0, |all, mask| all | mask) >> (signal.number - 1) & 1 == 0
}

/// The signals since the last call.
pub(super) fn arrived() -> Vec<Signal> {
    let taken = TAKEN.get().into_iter().flatten();
    taken.filter(|(_, flag)| flag.swap(false, Ordering::SeqCst)).map(|(it, _)| *it).collect()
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
