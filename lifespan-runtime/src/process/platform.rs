//! What runs this process, and how long that waits between its stop signal and its kill.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fmt};

#[derive(Clone, Copy)]
pub(super) enum Platform {
    Kubernetes,
    Fly,
    Nomad,
    CloudRun,
    Ecs,
    Container,
    Systemd,
    Unknown,
}

impl Platform {
    pub(super) fn current() -> Self {
        static CURRENT: LazyLock<Platform> = LazyLock::new(Platform::detect);
        *CURRENT
    }

    /// Kubernetes comes first, since Knative sets `K_SERVICE` there too. A container comes before
    /// systemd, since its kill also ends a systemd inside it.
    fn detect() -> Self {
        let any_set = |names: &[&str]| names.iter().any(|name| is_set(name));
        if is_set("KUBERNETES_SERVICE_HOST") {
            Self::Kubernetes
        } else if is_set("FLY_APP_NAME") {
            Self::Fly
        } else if is_set("NOMAD_ALLOC_ID") {
            Self::Nomad
        } else if any_set(&["K_SERVICE", "CLOUD_RUN_JOB", "CLOUD_RUN_WORKER_POOL"]) {
            Self::CloudRun
        } else if any_set(&["ECS_CONTAINER_METADATA_URI_V4", "ECS_CONTAINER_METADATA_URI"]) {
            Self::Ecs
        // Docker sets no variable of its own.
        } else if ["/.dockerenv", "/run/.containerenv"].iter().any(|it| Path::new(it).exists()) {
            Self::Container
        } else if is_set("INVOCATION_ID") {
            Self::Systemd
        } else {
            Self::Unknown
        }
    }

    /// Leaves at least a second before the kill, for a forced exit to say what held up the stop.
    pub(super) fn stop_timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::Fly | Self::Nomad => 4,
            Self::CloudRun | Self::Container => 9,
            // systemd allows more, but a restart there keeps clients waiting until the stop ends.
            Self::Kubernetes | Self::Ecs | Self::Systemd | Self::Unknown => 25,
        })
    }

    /// Kubernetes sends SIGTERM without waiting until its proxies have stopped routing to the pod.
    pub(super) fn drain_delay(self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Kubernetes) { 5 } else { 0 })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, kills_after) = match self {
            Self::Kubernetes => ("Kubernetes", 30),
            Self::Fly => ("Fly.io", 5),
            Self::Nomad => ("Nomad", 5),
            Self::CloudRun => ("Cloud Run", 10),
            Self::Ecs => ("ECS", 30),
            Self::Container => ("a container", 10),
            Self::Systemd => ("systemd", 90),
            Self::Unknown => return f.write_str("unknown"),
        };
        write!(f, "{name}, which by default kills {kills_after}s into a stop")
    }
}

/// Templates write an unset variable as an empty one.
pub(super) fn is_set(name: &str) -> bool {
    env::var_os(name).is_some_and(|text| !text.to_string_lossy().trim().is_empty())
}
