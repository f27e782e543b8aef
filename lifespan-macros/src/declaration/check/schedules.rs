//! The keys of a periodic task that make no sense together, or without `every` or `at`.

use crate::declaration::language::{Choice, Key, Kind};
use crate::declaration::model::Field;
use crate::errors::mistake;

/// The first key is refused beside the second, with this problem and help.
const CLASHES: [(Key, Key, &str, &str); 6] = [
    (
        Key::At,
        Key::Every,
        "a task has one schedule, but this one has both `every` and `at`",
        "keep `every` for an interval, or `at` for times of day",
    ),
    (
        Key::Once,
        Key::Every,
        "`once` runs a task to its end, but `every` repeats it",
        "remove one of them; the first run of `every` begins at once",
    ),
    (
        Key::Once,
        Key::At,
        "`once` runs a task to its end, but `at` repeats it",
        "remove one of them",
    ),
    (
        Key::FirstAfter,
        Key::At,
        "`first_after` delays the first run of `every`, but `at` already says when that is",
        "remove it; to spread the runs of replicas, use `jitter`",
    ),
    (
        Key::FirstAfter,
        Key::Claim,
        "`first_after` counts from this replica's start, but under `claim` all share their instants",
        "remove it; they are the multiples of `every` since 1970",
    ),
    (
        Key::Workers,
        Key::Claim,
        "`claim` gives each run to one worker, so the other `workers` would never share in it",
        "remove `workers`, and divide the work inside `run`",
    ),
];

pub fn check(field: &Field) -> syn::Result<()> {
    if field.kind != Kind::Task {
        return Ok(());
    }
    for (key, other, problem, help) in CLASHES {
        if let Some(key_value) = field.key_value(key).filter(|_| field.has(other)) {
            return Err(mistake(&key_value.word, problem, help));
        }
    }
    if let Some(zone) = field.key_value(Key::Zone).filter(|_| !field.has(Key::At)) {
        let problem = format!("`zone` is the time zone of `at`, and `{}` has none", field.label());
        return Err(mistake(&zone.word, problem, "for times of day, write `at = \"0 3 * * *\"`"));
    }
    if field.schedule().is_some() {
        return Ok(());
    }
    let keys = [Key::FirstAfter, Key::Jitter, Key::Timeout, Key::Claim];
    let found = keys.into_iter().find_map(|key| field.key_value(key));
    let Some(key_value) = found.or(field.choice(Choice::Skip)) else { return Ok(()) };
    let otherwise = match key_value.key {
        Key::Timeout => "bound its work inside `run`, with `tokio::time::timeout`",
        Key::OnError => "run it again after a failure, with `on_error = restart`",
        Key::Claim => "run it in one deployment only, with `when`",
        _ => "sleep inside `run`",
    };
    let schedules = if key_value.key == Key::FirstAfter { "`every`" } else { "`every` or `at`" };
    Err(mistake(
        &key_value.word,
        format!("`{}` is for a task with {schedules}", key_value.label()),
        format!("add {schedules}, or {otherwise}"),
    ))
}
