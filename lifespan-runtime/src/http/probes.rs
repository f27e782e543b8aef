//! The answers to `/livez` and `/readyz`, for any framework.

use serde_json::json;

use crate::base::clock::timestamp;
use crate::report::Health;
use crate::server::ServerContext;

/// The header of the 503 for a request that is no probe, on a connection that is only for probes.
pub(crate) const RETRY_SOON: (&str, &str) = ("retry-after", "1");

#[derive(Clone)]
pub(crate) struct ProbePaths {
    pub(crate) live: String,
    pub(crate) ready: String,
}

impl Default for ProbePaths {
    fn default() -> Self {
        Self { live: "/livez".into(), ready: "/readyz".into() }
    }
}

impl ProbePaths {
    pub(super) fn check(&self) -> Result<(), String> {
        for path in [&self.live, &self.ready] {
            let parsed = path.parse::<http::uri::PathAndQuery>();
            if !path.starts_with('/') || !parsed.is_ok_and(|parsed| parsed.path() == path) {
                return Err(format!("{path:?} is no path for a probe; write one like \"/livez\""));
            }
        }
        if self.live == self.ready {
            return Err(format!("liveness and readiness cannot both be at {:?}", self.live));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn asked_by(&self, method: &str, path: &str) -> Option<Probe> {
        let probe = match path {
            _ if path == self.live => Probe::Live,
            _ if path == self.ready => Probe::Ready,
            _ => return None,
        };
        Some(if matches!(method, "GET" | "HEAD") { probe } else { Probe::WrongMethod })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Probe {
    Live,
    Ready,
    /// Either path, with a method that does not just read.
    WrongMethod,
}

impl Probe {
    pub(crate) fn headers(self) -> [(&'static str, &'static str); 2] {
        let own = match self {
            Self::Live | Self::Ready => ("content-type", "application/json"),
            Self::WrongMethod => ("allow", "GET, HEAD"),
        };
        [own, ("cache-control", "no-store")]
    }

    /// The status and the body, which holds names, statuses and times, and nothing else.
    pub(crate) async fn answer(self, context: &ServerContext) -> (u16, String) {
        // Liveness runs no checks: a restart does not mend a database.
        let health = match self {
            Self::Live => context.health(),
            Self::Ready => context.checked_health().await,
            Self::WrongMethod => return (405, String::new()),
        };
        let (code, status) = match self {
            Self::Ready if !health.is_ready() => (503, "unavailable"),
            Self::Ready if health.is_degraded() => (200, "degraded"),
            _ => (200, "ok"),
        };
        let fields = object(health.fields(), |status, json| {
            json.extend(["\"", status.name(), "\""]);
        });
        let tasks = tasks_entry(&health);
        let phase = health.phase();
        (code, format!(r#"{{"fields":{fields},"phase":"{phase}","status":"{status}"{tasks}}}"#))
    }
}

/// With its leading comma, and empty if no task has times.
fn tasks_entry(health: &Health) -> String {
    if health.tasks.is_empty() {
        return String::new();
    }
    let tasks = health.tasks.iter().map(|(path, times)| (path.as_str(), times));
    let tasks = object(tasks, |times, json| {
        let [last, next] = [times.last_success, times.next_run].map(|it| it.map(timestamp));
        json.push_str(&json!({ "last_success": last, "next_run": next }).to_string());
    });
    format!(r#","tasks":{tasks}"#)
}

/// A JSON object whose keys are the paths of fields. Those are Rust identifiers and dots, so they
/// need no escaping, and a `serde_json::Value` would cost a probe more than all its other work.
fn object<'h, T>(
    entries: impl Iterator<Item = (&'h str, T)>,
    write: impl Fn(T, &mut String),
) -> String {
    let mut json = String::from("{");
    for (path, value) in entries {
        json.extend([if json.len() > 1 { ",\"" } else { "\"" }, path, "\":"]);
        write(value, &mut json);
    }
    json + "}"
}
