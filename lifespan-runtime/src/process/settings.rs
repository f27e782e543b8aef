//! The settings of a run: from the environment, else the builder, else the place we run in.

use std::env;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use crate::base::time::LONGEST;
use crate::engine::StopTiming;

const DURATION: &str = ", which is not a duration; write a number with a unit, \
                        such as 500ms, 30s, 1m30s or 2h, or 0";

/// The watchdog's limit if it is only switched on.
const WATCHDOG: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub(crate) struct Settings {
    pub(crate) step_timeout: Option<Duration>,
    pub(crate) stop_timeout: Option<Duration>,
    pub(crate) drain_delay: Option<Duration>,
    pub(crate) watchdog: Option<Duration>,
    pub(crate) print_timeline: bool,
}

impl Settings {
    /// Applies the operator's overrides, and returns a message for each bad one.
    pub(crate) fn read_environment(&mut self) -> Vec<String> {
        let mut errors = Vec::new();
        let durations = [
            ("LIFESPAN_STEP_TIMEOUT", &mut self.step_timeout),
            ("LIFESPAN_STOP_TIMEOUT", &mut self.stop_timeout),
            ("LIFESPAN_DRAIN_DELAY", &mut self.drain_delay),
        ];
        for (name, setting) in durations {
            *setting = variable(name, DURATION, &mut errors, duration).or(*setting);
        }
        let if_on = self.watchdog.filter(|limit| !limit.is_zero()).unwrap_or(WATCHDOG);
        let limit = |text: &str| match switch(text) {
            Some(on) => Some(if on { if_on } else { Duration::ZERO }),
            None => duration(text),
        };
        let advice = format!("{DURATION}, or else on or off");
        self.watchdog =
            variable("LIFESPAN_WATCHDOG", &advice, &mut errors, limit).or(self.watchdog);
        let timeline = variable("LIFESPAN_TIMELINE", "; write 1 or 0", &mut errors, switch);
        self.print_timeline = timeline.unwrap_or(false);
        errors
    }

    pub(crate) fn step_timeout(&self) -> Duration {
        self.step_timeout.unwrap_or(Duration::from_secs(60)).min(LONGEST)
    }

    /// A job has no traffic to move away, so it does not drain.
    pub(crate) fn stop_timing(&self, is_job: bool) -> StopTiming {
        // The defaults end before the SIGKILL that comes after 30 s, or after 10 s from Docker.
        // Kubernetes sends SIGTERM without waiting until its proxies have stopped routing to the pod.
        let (timeout, drain) = match *PLATFORM {
            Platform::Kubernetes => (25, 5),
            Platform::Container => (9, 0),
            Platform::Other => (25, 0),
        };
        StopTiming {
            timeout: self.stop_timeout.unwrap_or(Duration::from_secs(timeout)).min(LONGEST),
            drain_delay: self.drain_delay.filter(|_| !is_job),
            platform_drain: Duration::from_secs(drain),
        }
    }
}

/// `None` if it is not set, or if `parse` refuses it, which adds to `errors`.
fn variable<T>(
    name: &str,
    advice: &str,
    errors: &mut Vec<String>,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Option<T> {
    let text = env::var_os(name)?;
    // Templates write an unset variable as an empty one.
    let normal = Some(text.to_string_lossy().trim().to_lowercase()).filter(|it| !it.is_empty())?;
    let value = parse(&normal);
    errors.extend(value.is_none().then(|| format!("{name} is {text:?}{advice}")));
    value
}

fn duration(text: &str) -> Option<Duration> {
    humantime::parse_duration(text).ok()
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

enum Platform {
    Kubernetes,
    Container,
    Other,
}

static PLATFORM: LazyLock<Platform> = LazyLock::new(|| {
    if env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
        Platform::Kubernetes
    } else if ["/.dockerenv", "/run/.containerenv"].iter().any(|file| Path::new(file).exists()) {
        Platform::Container
    } else {
        Platform::Other
    }
});
