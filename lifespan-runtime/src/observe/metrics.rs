//! Writes events to the recorder of the `metrics` crate. Every metric has the label `app`, which is
//! the name of the outermost struct. `server::requests` counts the requests in flight.

use std::collections::HashMap;
use std::time::SystemTime;

use metrics::{counter, gauge, histogram};

use crate::base::sync::Mutex;
use crate::plan::Plan;
use crate::report::{Action, DropCause, Event, Failure, Listener, Phase, Status};

const FAILURES: &str = "lifespan_failures_total";

pub(crate) fn listener(plan: &Plan) -> Listener {
    let shown = plan.paths().into_iter().filter(|(_, shown)| *shown);
    let statuses = Mutex::new(shown.map(|(path, _)| (path, Status::Pending)).collect());
    let metrics = Metrics { app: plan.name(), statuses };
    Box::new(move |event| metrics.record(event))
}

struct Metrics {
    app: &'static str,
    /// Written again at each phase, since a field may install the recorder partway through the
    /// start.
    statuses: Mutex<HashMap<String, Status>>,
}

impl Metrics {
    fn record(&self, event: Event<'_>) {
        let app = self.app;
        match event {
            Event::Phase { phase, .. } => {
                self.set_phase(phase);
                self.statuses.lock().iter().for_each(|(field, now)| self.set_status(field, *now));
            }
            Event::Status { field, to, .. } => {
                let mut statuses = self.statuses.lock();
                statuses.insert(field.to_owned(), to);
                self.set_status(field, to);
            }
            Event::Step { field, action, took, succeeded } => {
                let (field, result) = (field.to_owned(), if succeeded { "ok" } else { "error" });
                histogram!(
                    "lifespan_step_duration_seconds",
                    "app" => app, "field" => field.clone(), "action" => action.to_string(),
                    "result" => result,
                )
                .record(took);
                if action == Action::Run {
                    let name = "lifespan_task_runs_total";
                    counter!(name, "app" => app, "field" => field, "result" => result).increment(1);
                }
            }
            Event::TaskSucceeded { field, at } => {
                self.set_time("lifespan_task_last_success_timestamp_seconds", field, at);
            }
            Event::TaskScheduled { field, at } => {
                self.set_time("lifespan_task_next_run_timestamp_seconds", field, at);
            }
            Event::Retry { failure, .. } => self.count_retry(failure),
            Event::Setback { failure, .. } if failure.problem.is_retried => {
                self.count_retry(failure)
            }
            Event::Setback { failure, .. }
            | Event::Failed { failure }
            | Event::RequestFailed { failure } => self.count(FAILURES, failure),
            Event::Reload { succeeded, .. } => {
                let result = if succeeded { "ok" } else { "error" };
                counter!("lifespan_reloads_total", "app" => app, "result" => result).increment(1);
            }
            Event::SpawnFailed { .. } => {
                counter!(FAILURES, "app" => app, "field" => "", "action" => "spawn").increment(1);
            }
            Event::RequestDropped { cause, .. } => {
                let cause = match cause {
                    DropCause::Stop => "stop",
                    DropCause::Stall => "stall",
                };
                counter!("lifespan_requests_dropped_total", "app" => app, "cause" => cause)
                    .increment(1);
            }
            _ => {}
        }
    }

    fn set_phase(&self, now: Phase) {
        use Phase::{Draining, Ready, Releasing, Starting, Stopped, Stopping};
        for phase in [Starting, Ready, Draining, Stopping, Releasing, Stopped] {
            gauge!("lifespan_phase", "app" => self.app, "phase" => phase.to_string())
                .set(u8::from(phase == now));
        }
    }

    fn set_status(&self, field: &str, now: Status) {
        use Status::{Degraded, Down, Failing, Off, Pending, Starting, Up};
        for status in [Pending, Starting, Up, Off, Degraded, Failing, Down] {
            gauge!(
                "lifespan_field_status",
                "app" => self.app, "field" => field.to_owned(), "status" => status.name(),
            )
            .set(u8::from(status == now));
        }
    }

    fn set_time(&self, name: &'static str, field: &str, time: SystemTime) {
        gauge!(name, "app" => self.app, "field" => field.to_owned())
            .set(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
    }

    fn count_retry(&self, failure: &Failure) {
        self.count("lifespan_retries_total", failure);
        self.count(FAILURES, failure);
    }

    fn count(&self, name: &'static str, failure: &Failure) {
        let (field, action) = (failure.field().unwrap_or_default().to_owned(), failure.action());
        counter!(name, "app" => self.app, "field" => field, "action" => action.to_string())
            .increment(failure.problem.count as u64);
    }
}
