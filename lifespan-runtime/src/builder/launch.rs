//! Puts a run together from what a builder holds, and hands it to a supervisor.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture, join, join_all};

use super::supervisor::Supervisor;
use super::{Builder, Mode, OnTimeline};
use crate::base::output::{shielded, to_stderr};
use crate::base::sync::Mutex;
use crate::engine::{self, Launch};
use crate::observe::timeline::{Recorder, concurrent_plan};
use crate::observe::{log, watchdog};
use crate::plan::Plan;
use crate::process::main;
use crate::process::signals::{self, Interest};
use crate::report::{Action, Cause, Control, Event, Listener, Phase, Problem, Reporter};
use crate::server::ServerSpec;
use crate::state::{Access, Lifespan, Reloads, Reservation};
use crate::step::{Fields, Table, caught};

type Watcher = BoxFuture<'static, ()>;

impl<A: Lifespan> Builder<A> {
    pub(super) fn launch(self, mode: Mode, servers: Vec<ServerSpec>) -> Supervisor {
        let Self { given, injected, mut settings, clock, stop_on, on_event, on_timeline, .. } =
            self;
        #[allow(unused_mut, reason = "only some features add to it")]
        let mut bad_settings = settings.read_environment();
        // Not for `scope` or `start`: each test would add a line of limits to the log.
        if bad_settings.is_empty() && matches!(mode, Mode::Serve | Mode::Run) {
            settings.log_limits(!servers.is_empty());
        }
        let (plan, steps, refusals) = injected.into_parts(A::table);
        let (plan, control) = (Arc::new(plan), Control::default());

        let mut listeners = vec![log::listener(&plan)];
        #[cfg(feature = "metrics")]
        listeners.push(crate::observe::metrics::listener(&plan));
        listeners.extend(timeline(&plan, A::table, on_timeline, settings.print_timeline));
        listeners.extend(refusals.listener(&control));
        listeners.extend(on_event.into_iter().map(until_stopped));
        // Only a service speaks for its process: a job or a fixture may be one of several in it.
        #[cfg(all(unix, feature = "systemd"))]
        listeners
            .extend((mode == Mode::Serve).then(|| Box::new(crate::observe::systemd::listen) as _));
        #[cfg(feature = "_http")]
        if !servers.is_empty() {
            bad_settings.extend(crate::server::inherited::receive().err());
            listeners.push(Box::new(crate::server::inherited::warn_of_unadopted));
        }
        let reporter = Arc::new(Reporter::new(plan.name(), plan.paths(), control, listeners));
        reporter.emit(Event::Phase { phase: Phase::Starting, elapsed: Default::default() });
        // The supervisor runs even so, to drop the inputs in order.
        for message in bad_settings {
            reporter.fail(None, Action::Configure, Problem::error(message));
        }

        let timing = settings.stop_timing(matches!(mode, Mode::Run | Mode::Scope));
        let reloads = Arc::<Reloads>::default();
        let on_hang_up = (mode == Mode::Serve && plan.can_reload()).then(|| reloads.clone());
        #[allow(unused_mut, reason = "only some features add to it")]
        let mut watchers = vec![
            stop_from_outside(&reporter, mode, stop_on, timing.timeout, on_hang_up),
            main::watch(&reporter.control),
            watchdog::watch(&reporter, settings.watchdog).boxed(),
        ];
        #[cfg(all(unix, feature = "systemd"))]
        watchers.extend((mode == Mode::Serve).then(|| reporter.clone()).map(|reporter| {
            async move { crate::observe::systemd::keep_informed(&reporter).await }.boxed()
        }));

        let links = Reservation::new();
        let fields = Fields::new(plan, steps, settings.step_timeout(), reporter.clone());
        let access = Access::new(fields, links.0, reloads);
        let (slot, watcher) = (links.0, join_all(watchers).map(drop).boxed());
        let engine =
            engine::spawn(Launch { access, given, timing, clock, links, servers, watcher });
        Supervisor { reporter, slot, engine, stop_timeout: timing.timeout, refusals }
    }
}

fn timeline(
    plan: &Arc<Plan>,
    table: fn() -> Table,
    mut on_timeline: Option<OnTimeline>,
    print: bool,
) -> Option<Listener> {
    (print || on_timeline.is_some()).then(|| {
        let mut recorder = Recorder::new(plan.clone(), concurrent_plan(table()));
        until_stopped(Box::new(move |event| {
            let Some(timeline) = recorder.record(event) else { return };
            if print {
                to_stderr(&timeline);
            }
            on_timeline.iter_mut().for_each(|report| report(timeline.clone()));
        }))
    })
}

/// Drops `listener` after the last phase. What it captured should not live as long as some handle.
fn until_stopped(listener: super::OnEvent) -> Listener {
    let listener = Mutex::new(Some(listener));
    Box::new(move |event| {
        let mut listener = listener.lock();
        listener.iter_mut().for_each(|listener| _ = shielded(|| listener(event)));
        listener.take_if(|_| matches!(event, Event::Phase { phase: Phase::Stopped, .. }));
    })
}

/// Watches the signals, or the future of `stop_on`.
fn stop_from_outside(
    reporter: &Arc<Reporter>,
    mode: Mode,
    stop_on: Option<Watcher>,
    stop_timeout: std::time::Duration,
    on_hang_up: Option<Arc<Reloads>>,
) -> Watcher {
    let interest = match mode {
        Mode::Serve | Mode::Run if stop_on.is_none() => Interest::Always,
        _ => Interest::UnlessHandled,
    };
    let listening =
        signals::listen(&reporter.control, interest, stop_timeout, on_hang_up).map_err(|error| {
            let problem = Problem::error(format!("cannot take signals: {error}"));
            reporter.fail(None, Action::Configure, problem);
        });
    let reporter = reporter.clone();
    let triggered = stop_on.map(|trigger| async move {
        match caught(trigger.map(Ok)).await {
            Ok(()) => reporter.control.stop(Cause::Trigger),
            Err(problem) => reporter.fail(None, Action::Run, problem),
        }
    });
    join(OptionFuture::from(listening.ok()), OptionFuture::from(triggered)).map(drop).boxed()
}
