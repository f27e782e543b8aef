//! SIGTERM and SIGINT.

use std::{io, process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level;

use crate::control::Signal;

/// For the rest of the process: a handler cannot be removed again, only imitate the default.
pub(super) fn take(receive: fn(Signal) -> bool) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT])?;
    thread::Builder::new().name("lifespan-signals".into()).spawn(move || {
        for number in signals.forever() {
            let signal = match number {
                SIGTERM => Signal { name: "SIGTERM", number: 15, terminates: true },
                _ => Signal { name: "SIGINT", number: 2, terminates: false },
            };
            if receive(signal) {
                continue;
            }
            // The kernel does not let PID 1 die of a signal, and the imitation would then abort.
            if process::id() != 1 {
                let _ = low_level::emulate_default_handler(number);
            }
            exit(128 + signal.number);
        }
    })?;
    Ok(())
}

/// Without running exit handlers, which could wait on whatever is stuck.
pub(super) fn exit(code: u8) -> ! {
    low_level::exit(code.into())
}
