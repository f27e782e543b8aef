//! A thread that reports when the runtime runs no tasks.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::Fault;
use crate::journal::{SLOW, alert};
use crate::run::Run;
use crate::{Action, Status};

/// Ends its thread when it is dropped.
pub(super) struct Watchdog(mpsc::Sender<News>);

enum News {
    TaskRan,
    RunEnded,
}

impl Watchdog {
    pub(super) fn start(run: &Arc<Run>) -> Option<Self> {
        let limit = run.settings.watchdog.filter(|limit| !limit.is_zero())?;
        let (sender, news) = mpsc::channel();
        let patrol = Patrol { run: run.clone(), limit, sender: sender.clone(), news };
        let thread = thread::Builder::new().name("lifespan-watch".into());
        if let Err(error) = thread.spawn(move || patrol.go()) {
            let fault = Fault::error(format!("cannot start the watchdog's thread: {error}"));
            run.fail(None, Action::Configure, fault);
        }
        Some(Self(sender))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.send(News::RunEnded);
    }
}

struct Patrol {
    run: Arc<Run>,
    limit: Duration,
    sender: mpsc::Sender<News>,
    news: mpsc::Receiver<News>,
}

impl Patrol {
    fn go(self) {
        let pause = (self.limit / 4).clamp(Duration::from_millis(1), Duration::from_secs(1));
        while self.probe() && self.news.recv_timeout(pause).is_err() {}
    }

    /// Spawns a task and waits for it to run. Returns `false` if the run ended first.
    fn probe(&self) -> bool {
        let (began, sender) = (Instant::now(), self.sender.clone());
        self.run.runtime.spawn(async move { sender.send(News::TaskRan) });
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
        let health = self.run.board.snapshot(&self.run.plan);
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
