//! The settings of a run: from the environment, else the builder, else the place we run in.

use std::env;
use std::time::Duration;

use super::platform::{Platform, is_set};
use crate::base::output::log;
use crate::base::time::LONGEST;
use crate::engine::StopTiming;

const STEP_TIMEOUT: &str = "LIFESPAN_STEP_TIMEOUT";
const STOP_TIMEOUT: &str = "LIFESPAN_STOP_TIMEOUT";
const DRAIN_DELAY: &str = "LIFESPAN_DRAIN_DELAY";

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
            (STEP_TIMEOUT, &mut self.step_timeout),
            (STOP_TIMEOUT, &mut self.stop_timeout),
            (DRAIN_DELAY, &mut self.drain_delay),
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
        let platform = Platform::current();
        StopTiming {
            timeout: self.stop_timeout.unwrap_or(platform.stop_timeout()).min(LONGEST),
            drain_delay: self.drain_delay.filter(|_| !is_job),
            platform_drain: platform.drain_delay(),
        }
    }

    /// Logs each limit with where it came from. The drain is left out if there is no server.
    pub(crate) fn log_limits(&self, has_servers: bool) {
        let describe = |limit, variable, setting: Option<Duration>| {
            let source = match setting {
                Some(_) if is_set(variable) => variable,
                Some(_) => "builder",
                None => "default",
            };
            format!("{} ({source})", humantime::format_duration(limit))
        };
        let timing = self.stop_timing(false);
        let drain = timing.drain_delay.unwrap_or(timing.platform_drain);
        log!(
            info,
            step_timeout = describe(self.step_timeout(), STEP_TIMEOUT, self.step_timeout),
            stop_timeout = describe(timing.timeout, STOP_TIMEOUT, self.stop_timeout),
            drain_delay = has_servers.then(|| describe(drain, DRAIN_DELAY, self.drain_delay)),
            platform = Platform::current().to_string(),
            "limits"
        );
    }
}

/// `None` if it is not set, or if `parse` refuses it, which adds to `errors`.
fn variable<T>(
    name: &str,
    advice: &str,
    errors: &mut Vec<String>,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Option<T> {
    let text = env::var_os(name).filter(|_| is_set(name))?;
    let value = parse(&text.to_string_lossy().trim().to_lowercase());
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
