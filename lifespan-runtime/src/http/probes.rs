//! The answers to `/livez` and `/readyz`, for any framework.

use serde_json::json;

use crate::base::clock::timestamp;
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
        let phase = health.phase().to_string();
        let mut body = json!({ "fields": {}, "phase": phase, "status": status });
        for (path, status) in health.fields() {
            body["fields"][path] = status.name().into();
        }
        for (path, times) in &health.tasks {
            let [last, next] = [times.last_success, times.next_run].map(|it| it.map(timestamp));
            body["tasks"][path] = json!({ "last_success": last, "next_run": next });
        }
        (code, body.to_string())
    }
}
