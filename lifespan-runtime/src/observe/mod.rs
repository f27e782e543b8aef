//! What follows a run without steering it: the timeline, the watchdog, systemd, and the log of a
//! slow stop.

mod slow_stop;
#[cfg_attr(not(all(unix, feature = "systemd")), path = "no_systemd.rs")]
mod systemd;
mod watchdog;

use std::sync::Arc;

use futures_util::future::{BoxFuture, OptionFuture};

use self::systemd::Systemd;
use crate::Phase;
use crate::control::Cause;
use crate::plan::Table;
use crate::run::Run;
use crate::settings::Settings;
use crate::timeline::{OnTimeline, Stopwatch};

/// What a builder asks for.
pub(crate) struct Wishes {
    pub(crate) table: fn() -> Table,
    pub(crate) on_timeline: Option<OnTimeline>,
    /// Only a service speaks for its process: a job or a fixture may be one of several in it.
    pub(crate) is_service: bool,
}

pub(crate) struct Observers {
    pub(crate) stopwatch: Stopwatch,
    systemd: Option<Systemd>,
}

impl Observers {
    pub(crate) fn new(wishes: Wishes, settings: &Settings) -> Self {
        Self {
            stopwatch: Stopwatch::new(wishes.table, wishes.on_timeline, settings.print_timeline),
            systemd: wishes.is_service.then(Systemd::default),
        }
    }
}

/// Observes the run until the future is dropped.
pub(crate) fn watch(run: &Arc<Run>) -> BoxFuture<'static, ()> {
    let (watchdog, run) = (watchdog::Watchdog::start(run), run.clone());
    Box::pin(async move {
        let _watchdog = watchdog;
        let systemd = run.observers.systemd.as_ref().map(|systemd| systemd.keep_informed(&run));
        tokio::join!(OptionFuture::from(systemd), slow_stop::explain(&run));
    })
}

/// The stop begins, whether or not the start was completed.
pub(crate) fn stopping(run: &Run, cause: Cause) {
    if let Some(systemd) = &run.observers.systemd {
        systemd.stopping();
    }
    run.observers.stopwatch.stopping(run, cause);
}

pub(crate) fn entered(run: &Run, phase: Phase) {
    if let (Some(systemd), Phase::Ready) = (&run.observers.systemd, phase) {
        systemd.ready();
    }
    run.observers.stopwatch.entered(run, phase);
}
