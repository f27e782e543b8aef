//! The log, which shows each step with its duration.

use std::io::{IsTerminal, stdout};

pub fn to_stdout() {
    let log = tracing_subscriber::fmt();
    if stdout().is_terminal() { log.init() } else { log.with_ansi(false).init() }
}
