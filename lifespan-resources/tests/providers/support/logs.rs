use std::io::{self, Write};
use std::sync::{Mutex, Once};

use tracing::Level;

static LINES: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// What all tests and their clients have logged, at every level, since the first call.
pub fn logs() -> String {
    static INSTALL: Once = Once::new();

    let subscriber = tracing_subscriber::fmt().with_max_level(Level::TRACE).with_ansi(false);
    INSTALL.call_once(|| subscriber.with_writer(|| Capture).init());
    String::from_utf8_lossy(&LINES.lock().unwrap()).into_owned()
}

struct Capture;

impl Write for Capture {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        LINES.lock().unwrap().write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
