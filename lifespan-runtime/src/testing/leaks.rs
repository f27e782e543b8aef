//! Counts the tokio tasks that a run leaves behind.

use std::time::Duration;

use tokio::runtime::Handle;

use crate::base::time::is_clock_paused;

/// How long a task may take to end after the teardown, as a pool's own do once it is closed.
pub(super) const GRACE: Duration = Duration::from_secs(1);

/// Awaits `run`. Also gives how many more tasks the runtime has than before, once `grace` is over.
pub(super) async fn left_running<T>(grace: Duration, run: impl Future<Output = T>) -> (T, usize) {
    let metrics = Handle::current().metrics();
    let before = metrics.num_alive_tasks();
    let output = run.await;
    let left = || metrics.num_alive_tasks().saturating_sub(before);

    tokio::task::yield_now().await;
    let began = tokio::time::Instant::now();
    while left() > 0 && began.elapsed() < grace {
        // Most tasks end at once, so the first looks come quickly.
        let pause = Duration::from_millis(1) + began.elapsed() / 4;
        if is_clock_paused() {
            // A task may be waiting for a thread or a socket, which takes real time.
            let _ = tokio::task::spawn_blocking(move || std::thread::sleep(pause)).await;
        }
        tokio::time::sleep(pause).await;
    }
    (output, left())
}
