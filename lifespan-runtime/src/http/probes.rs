//! The answers to `/livez` and `/readyz`, for any framework.

use std::collections::BTreeMap;

use crate::state::Access;

#[derive(Clone, Copy)]
pub(crate) enum Probe {
    Live,
    Ready,
    /// Either path, with a method that does not just read.
    WrongMethod,
}

impl Probe {
    #[inline]
    pub(crate) fn asked_by(method: &str, path: &str) -> Option<Self> {
        let probe = match path {
            "/livez" => Self::Live,
            "/readyz" => Self::Ready,
            _ => return None,
        };
        Some(if matches!(method, "GET" | "HEAD") { probe } else { Self::WrongMethod })
    }

    pub(crate) fn headers(self) -> [(&'static str, &'static str); 2] {
        let own = match self {
            Self::Live | Self::Ready => ("content-type", "application/json"),
            Self::WrongMethod => ("allow", "GET, HEAD"),
        };
        [own, ("cache-control", "no-store")]
    }

    /// The status and the body, which holds names and statuses and nothing else.
    pub(crate) async fn answer(self, run: &Access) -> (u16, String) {
        // Liveness runs no checks: a restart does not mend a database.
        let health = match self {
            Self::Live => run.fields.reporter.health(),
            Self::Ready => run.fields.reporter.checked_health().await,
            Self::WrongMethod => return (405, String::new()),
        };
        let (code, status) = match self {
            Self::Ready if !health.is_ready() => (503, "unavailable"),
            Self::Ready if health.is_degraded() => (200, "degraded"),
            _ => (200, "ok"),
        };
        let fields: BTreeMap<_, _> =
            health.fields().map(|(path, status)| (path, status.name())).collect();
        let fields = serde_json::to_string(&fields).expect("a map of strings is valid JSON");
        let phase = health.phase();
        (code, format!(r#"{{"fields":{fields},"phase":"{phase}","status":"{status}"}}"#))
    }
}
