//! The answers to `/livez` and `/readyz`, for any framework.

use std::collections::BTreeMap;

use crate::run::Run;

#[derive(Clone, Copy)]
pub(crate) enum Probe {
    Live,
    Ready,
}

impl Probe {
    pub(crate) const HEADERS: [(&str, &str); 2] =
        [("content-type", "application/json"), ("cache-control", "no-store")];

    #[inline]
    pub(crate) fn at(path: &str) -> Option<Self> {
        match path {
            "/livez" => Some(Self::Live),
            "/readyz" => Some(Self::Ready),
            _ => None,
        }
    }

    /// The status and the body, which holds names and statuses and nothing else.
    pub(crate) async fn answer(self, run: &Run) -> (u16, String) {
        // Liveness runs no checks: a restart does not mend a database.
        let health = match self {
            Self::Live => run.board.snapshot(&run.plan),
            Self::Ready => run.board.checked(&run.plan).await,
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
