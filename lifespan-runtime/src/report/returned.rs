//! Finds the error in a value of any type, which a job's body or spawned work has returned.

use std::fmt::{self, Write};

/// The error in `output`, as `main` would print it, if `output` is an `Err`, or has one within `Ok`
/// or `Some`, as after a timeout.
///
/// Stable Rust cannot ask whether a type parameter is a `Result`, so this goes by its `Debug` text.
/// Any other value is formatted only as far as its first word.
pub(crate) fn error_in(output: &impl fmt::Debug) -> Option<String> {
    const ERR: &str = "Err(";
    const AROUND: [&str; 2] = ["Ok(", "Some("];

    #[derive(Default)]
    struct OnlyErr {
        text: String,
        /// How many of `AROUND` were left out of `text`.
        depth: usize,
    }

    impl Write for OnlyErr {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            self.text.push_str(part);
            if AROUND.contains(&&*self.text) {
                self.text.clear();
                self.depth += 1;
            }
            let may_become = |word: &str| word.starts_with(&self.text);
            let goes_on =
                self.text.starts_with(ERR) || may_become(ERR) || AROUND.into_iter().any(may_become);
            goes_on.then_some(()).ok_or(fmt::Error)
        }
    }

    let mut found = OnlyErr::default();
    write!(found, "{output:?}").ok()?;
    Some(found.text.strip_prefix(ERR)?.strip_suffix(&")".repeat(found.depth + 1))?.to_owned())
}
