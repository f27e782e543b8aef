//! A thread that reports when the runtime runs no tasks.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::runtime;

use crate::base::output::alert;
use crate::base::thread;
use crate::base::time::SLOW;
use crate::report::{Action, Problem, Reporter, Status};

/// Ends the thread when it is dropped.
struct Leash(mpsc::Sender<News>);

enum News {
    TaskRan,
    RunEnded,
}

/// Watches until the future is dropped.
pub(crate) fn watch(
    reporter: &Arc<Reporter>,
    limit: Option<Duration>,
) -> impl Future<Output = ()> + use<> {
    let leash = limit.filter(|limit| !limit.is_zero()).map(|limit| {
        let ((sender, news), runtime) = (mpsc::channel(), runtime::Handle::current());
        let watchdog =
            Watchdog { reporter: reporter.clone(), runtime, limit, sender: sender.clone(), news };
        if let Err(error) = thread::spawn("lifespan-watch", Box::new(move || watchdog.go())) {
            let problem = Problem::error(format!("cannot start the watchdog's thread: {error}"));
            reporter.fail(None, Action::Configure, problem);
        }
        Leash(sender)
    });
    async move {
        let _leash = leash;
        std::future::pending().await
    }
}

impl Drop for Leash {
    fn drop(&mut self) {
        let _ = self.0.send(News::RunEnded);
    }
}

struct Watchdog {
    reporter: Arc<Reporter>,
    runtime: runtime::Handle,
    limit: Duration,
    sender: mpsc::Sender<News>,
    news: mpsc::Receiver<News>,
}

impl Watchdog {
    fn go(self) {
        let pause = (self.limit / 4).clamp(Duration::from_millis(1), Duration::from_secs(1));
        while self.probe() && self.news.recv_timeout(pause).is_err() {}
    }

    /// Spawns a task and waits for it to run. Returns `false` if the run ended first.
    fn probe(&self) -> bool {
        let (began, sender) = (Instant::now(), self.sender.clone());
        self.runtime.spawn(async move { _ = sender.send(News::TaskRan) }.boxed());
        let mut stalled = false;
        let news = loop {
            match self.news.recv_timeout(if stalled { SLOW } else { self.limit }) {
                Err(RecvTimeoutError::Timeout) => self.report_stall(began.elapsed()),
                news => break news,
            }
            stalled = true;
        };
        if stalled {
            let took = format!("{:.1?}", began.elapsed());
            let message = "the runtime is running again";
            alert!(warn, { %took }, message, format_args!("{message} after {took}"));
        }
        matches!(news, Ok(News::TaskRan))
    }

    fn report_stall(&self, so_far: Duration) {
        let health = self.reporter.health();
        let acquiring: Vec<_> = health
            .fields()
            .filter_map(|(path, status)| (status == Status::Starting).then_some(path))
            .collect();
        let suspects = if acquiring.is_empty() {
            String::new()
        } else {
            format!(", while acquiring {}", acquiring.join(", "))
        };
        let message = format!(
            "the runtime has stalled: no task has run for {so_far:.1?}{suspects}; \
             code is blocking its threads, or it is overloaded"
        );
        alert!(error, { phase = %health.phase() }, &message, &message);
    }
}
