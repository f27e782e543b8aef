//! Writing to `tracing` and to stderr, in ways that no subscriber or closed stream can break.

use std::cell::Cell;
use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Logs under the target `lifespan`. A subscriber can panic, as the usual one does when both stdout
/// and stderr are closed, and that must not end the teardown.
macro_rules! log {
    ($level:ident, $($event:tt)*) => {{
        $crate::base::output::shielded(|| tracing::$level!(target: "lifespan", $($event)*));
    }};
}
pub(crate) use log;

/// Logs a message with its fields, or else writes the last argument to stderr. Gives `true` if it
/// did the latter. Users' text belongs in a field, as a string, which subscribers escape.
macro_rules! alert {
    ($level:ident, { $($fields:tt)* }, $message:expr, $on_stderr:expr) => {{
        let message = $crate::base::output::Witness::new($message);
        let returned = $crate::base::output::shielded(
            || tracing::$level!(target: "lifespan", $($fields)*, "{message}"),
        );
        let unheard = !(returned && message.was_read());
        if unheard {
            $crate::base::output::say($on_stderr);
        }
        unheard
    }};
}
pub(crate) use alert;

/// A message that knows whether anyone formatted it. `tracing::enabled!` cannot tell: it says yes
/// for a registry whose layers all filter the event out, and no when the `log` crate takes it.
pub(crate) struct Witness<T> {
    message: T,
    read: Cell<bool>,
}

impl<T> Witness<T> {
    pub(crate) fn new(message: T) -> Self {
        Self { message, read: Cell::new(false) }
    }

    pub(crate) fn was_read(&self) -> bool {
        self.read.get()
    }
}

impl<T: fmt::Display> fmt::Display for Witness<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.read.set(true);
        self.message.fmt(f)
    }
}

/// Returns `false` if `write` panicked.
pub(crate) fn shielded(write: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(write)).is_ok()
}

/// Like `eprintln!`, but does not panic if stderr is closed.
pub(crate) fn to_stderr(message: impl fmt::Display) {
    let text = format!("{message}\n");
    // Only `eprint!` is captured by the test harness, but it panics if it cannot write.
    if cfg!(panic = "unwind") {
        shielded(|| eprint!("{text}"));
    } else {
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
}

/// Writes exactly one line to stderr, whatever the message holds.
pub(crate) fn say(message: impl fmt::Display) {
    shielded(|| to_stderr(format_args!("lifespan: {}", Escaped(&message.to_string()))));
}

/// Text that cannot begin a new line, move the terminal's cursor, or reorder what follows it.
pub(crate) struct Escaped<'t>(pub(crate) &'t str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                write!(f, "{}", c.escape_default())
            } else {
                f.write_char(c)
            }
        })
    }
}

/// An error that belongs to no field, and that the run survives.
pub(crate) fn log_error(message: &str, error: impl fmt::Display) {
    alert!(error, { error = error.to_string() }, message, format_args!("{message}: {error}"));
}
