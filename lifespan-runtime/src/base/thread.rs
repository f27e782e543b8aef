//! Starting a thread.

use std::io;

/// `work` is boxed, so that the standard library's large `spawn` is compiled only once.
pub(crate) fn spawn(name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work).map(drop)
}
