//! Ctrl-C, Ctrl-Break, and the closing of the console or of the system.

use std::{io, process, thread};

use tokio::runtime;
use tokio::signal::windows;

use crate::base::sync::Mutex;
use crate::report::Signal;

static ARRIVED: Mutex<Vec<Signal>> = Mutex::new(Vec::new());

/// On a runtime of its own, so that events arrive while the user's is wedged.
pub(super) fn take(wake: fn()) -> io::Result<()> {
    let (mut interrupt, mut pause) = (windows::ctrl_c()?, windows::ctrl_break()?);
    let (mut close, mut shutdown) = (windows::ctrl_close()?, windows::ctrl_shutdown()?);
    let events = async move {
        loop {
            // The numbers are those of the Unix signals that mean the same, for the exit code.
            let signal = tokio::select! {
                _ = interrupt.recv() => Signal { name: "Ctrl-C", number: 2, terminates: false },
                _ = pause.recv() => Signal { name: "Ctrl-Break", number: 2, terminates: false },
                _ = close.recv() => Signal { name: "console close", number: 15, terminates: true },
                _ = shutdown.recv() => Signal { name: "system shutdown", number: 15, terminates: true },
            };
            ARRIVED.lock().push(signal);
            wake();
        }
    };
    // A runtime without drivers asks nothing of the system, so building it does not fail.
    let listen =
        move || runtime::Builder::new_current_thread().build().map(|own| own.block_on(events));
    thread::Builder::new().name("lifespan-signals".into()).spawn(listen)?;
    Ok(())
}

/// Windows does not tell.
pub(super) fn had_a_handler(_: Signal) -> bool {
    false
}

/// The events since the last call.
pub(super) fn arrived() -> Vec<Signal> {
    std::mem::take(&mut ARRIVED.lock())
}

pub(super) fn act_as_by_default(signal: Signal) -> ! {
    exit(128 + signal.number)
}

pub(super) fn exit(code: u8) -> ! {
    process::exit(code.into())
}
