//! What `at` and `zone` mean. The macro checks literals with this crate, and the runtime follows
//! them with it, so the two cannot disagree. None of it is public API.

use std::time::SystemTime;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// A cron schedule that fires at some time.
#[derive(Clone)]
pub struct Pattern(Cron);

/// A time zone. The default is UTC.
#[derive(Clone)]
pub struct Zone(TimeZone);

impl Pattern {
    /// The error is a sentence that quotes `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let not_one = |why: &str| format!("{text:?} is not a schedule: {why}");
        let tidy = without_stray_spaces(text);
        check_fields(&tidy).map_err(|why| not_one(&why))?;
        let parse = |rule| parser(rule).parse(&tidy).map_err(|error| not_one(&error.to_string()));
        // A schedule that names its hours means times of day, each once however the clocks change.
        // One for every hour means a rhythm, which must not pause for the hour that is repeated.
        let mut cron = parse(FixedTimeRule::All)?;
        if (0..24).all(|hour| cron.pattern.hour_match(hour).is_ok_and(|matches| matches)) {
            cron = parse(FixedTimeRule::SingleValue)?;
        }
        let pattern = Self(cron);
        match pattern.after(SystemTime::UNIX_EPOCH, &Zone::default()) {
            Some(_) => Ok(pattern),
            None => Err(format!("{text:?} never fires: no month that it names has such a day")),
        }
    }

    /// The first instant that is later than `time`. `None` past the year 5000.
    pub fn after(&self, time: SystemTime, zone: &Zone) -> Option<SystemTime> {
        let time = Timestamp::try_from(time).ok()?.to_zoned_datetime(zone.0.clone());
        self.0.find_next_occurrence(&time, false).ok()?.timestamp().try_into().ok()
    }
}

impl Zone {
    /// The error is a sentence that quotes `name`.
    pub fn parse(name: &str) -> Result<Self, String> {
        jiff::tz::db().get(name.trim()).map(Self).map_err(|_| {
            format!("{name:?} is not a time zone: it needs an IANA name, such as \"Europe/Berlin\"")
        })
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

/// One space between fields, and none within one. Otherwise `MON, WED` would be two fields.
fn without_stray_spaces(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    [",", "-", "/"].iter().fold(text, |text, joint| {
        text.replace(&format!(" {joint}"), joint).replace(&format!("{joint} "), joint)
    })
}

/// `sloppy_ranges` lets `0/10` through, which people know from Quartz and Spring.
fn parser(rule: FixedTimeRule) -> CronParser {
    CronParser::builder().sloppy_ranges(true).fixed_time_rule(rule).build()
}

/// croner does not say which field is wrong, so each is tried alone.
fn check_fields(tidy: &str) -> Result<(), String> {
    /// Each with its values, and how many those are.
    const FIELDS: [(&str, &str, u32); 6] = [
        ("second", "0 to 59", 60),
        ("minute", "0 to 59", 60),
        ("hour", "0 to 23", 24),
        ("day", "1 to 31", 31),
        ("month", "1 to 12 or JAN to DEC", 12),
        ("weekday", "0 to 7 or SUN to SAT", 7),
    ];
    let is_valid = |pattern: &str| parser(FixedTimeRule::All).parse(pattern).is_ok();
    if tidy.starts_with('@') {
        let names = "the names are @hourly, @daily, @weekly, @monthly and @yearly; for an interval, use `every`";
        return if is_valid(tidy) { Ok(()) } else { Err(names.into()) };
    }
    let fields: Vec<_> = tidy.split_whitespace().collect();
    if !matches!(fields.len(), 5 | 6) {
        return Err(format!(
            "it needs 5 fields (minute, hour, day, month, weekday), or 6 with the second first, but has {}",
            fields.len()
        ));
    }
    for (position, field) in (FIELDS.len() - fields.len()..).zip(fields) {
        let (name, values, count) = FIELDS[position];
        // croner, like cron, would take `*/90` minutes for once an hour.
        let mut steps = field.split(',').filter_map(|item| item.split_once('/')?.1.parse().ok());
        if let Some(step) = steps.find(|step: &u32| *step > count) {
            return Err(format!(
                "a step of {step} is more than the {count} {name}s that it counts through; for an interval, use `every`"
            ));
        }
        let mut alone = ["*"; FIELDS.len()];
        alone[position] = field;
        if !is_valid(&alone.join(" ")) {
            return Err(format!(
                "{field:?} is no {name}; that is {values}, or a list, a rising range or a step"
            ));
        }
    }
    Ok(())
}
