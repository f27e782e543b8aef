//! `at` and `zone`: schedules as people type them, changes of the clocks, and a wall clock that jumps.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use humantime::{format_rfc3339_seconds, parse_rfc3339_weak};
use lifespan::{Error, Handle, Status, Task, WallClock, lifespan};
use rstest::rstest;
use tokio::time::sleep;

use crate::script::Act::*;
use crate::script::{Script, report, secs};
use crate::spawned::logged;

const HOUR: Duration = secs(3600);

/// From `2027-01-04 12:00`, in UTC.
pub fn utc(time: &str) -> SystemTime {
    parse_rfc3339_weak(&format!("{time}:00")).unwrap()
}

struct Config {
    schedule: String,
    zone: &'static str,
}

/// The times at which a task has run.
#[derive(Clone)]
struct Runs(WallClock, Arc<Mutex<Vec<SystemTime>>>);

impl Runs {
    fn from(time: &str) -> Self {
        Self(WallClock::at(utc(time)), Arc::default())
    }

    fn note(&self) {
        self.1.lock().unwrap().push(self.0.now());
    }

    /// As `04T03:00`, which is the day of the month and the time in UTC.
    fn text(&self) -> String {
        let brief = |time: &SystemTime| format_rfc3339_seconds(*time).to_string()[8..16].to_owned();
        self.1.lock().unwrap().iter().map(brief).collect::<Vec<_>>().join(" ")
    }

    async fn during(
        &self,
        schedule: &str,
        zone: &'static str,
        body: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let builder = Job::builder(Config { schedule: schedule.into(), zone }, self.clone());
        builder.wall_clock(self.0.clone()).scope(async |_| body.await).await
    }
}

#[lifespan]
struct Job {
    #[input]
    config: Config,
    #[input]
    runs: Runs,
    #[task(run = runs.note(), at = config.schedule, zone = config.zone)]
    job: Task,
}

#[rstest]
#[case("30 9 * * MON-FRI", "08T09:30 11T09:30")]
#[case("30 9 * * mon-Fri", "08T09:30 11T09:30")]
#[case("  30\t9  * *  MON - FRI\n", "08T09:30 11T09:30")]
#[case("0 30 9 * * 1-5", "08T09:30 11T09:30")]
#[case("30 09 ? jan Mon, Fri", "08T09:30 11T09:30")]
#[case("0 6 * * SAT-SUN", "09T06:00 10T06:00")]
#[case("0 6 * * 7", "10T06:00")]
#[case("0/30 6 9 * *", "09T06:00 09T06:30")]
#[case("@daily", "09T00:00 10T00:00 11T00:00 12T00:00")]
#[case(" @Weekly ", "10T00:00")]
#[tokio::test(start_paused = true)]
async fn schedules_work_as_people_type_them(#[case] schedule: &str, #[case] expected: &str) {
    let runs = Runs::from("2027-01-08 01:00"); // A Friday.
    runs.during(schedule, " utc ", sleep(96 * HOUR)).await.unwrap();
    assert_eq!(runs.text(), expected);
}

#[rstest]
#[case("0 3 * *", "UTC", "needs 5 fields (minute, hour, day, month, weekday)")]
#[case("", "UTC", "but has 0")]
#[case("0 0 3 * * * 2030", "UTC", "but has 7")]
#[case("0 24 * * *", "UTC", r#""24" is no hour"#)]
#[case("60 0 3 * * *", "UTC", r#""60" is no second"#)]
#[case("0 3 * * Mondays", "UTC", r#""Mondays" is no weekday"#)]
#[case("*/0 3 * * *", "UTC", r#""*/0" is no minute"#)]
#[case("*/90 * * * *", "UTC", "a step of 90 is more than the 60 minutes")]
#[case("@fortnightly", "UTC", "the names are @hourly, @daily")]
#[case("0 0 30 2 *", "UTC", r#""0 0 30 2 *" never fires"#)]
#[case("0 3 * * *", "Europe/Berlim", r#""Europe/Berlim" is not a time zone"#)]
#[case("0 3 * * *", "", r#""" is not a time zone"#)]
#[tokio::test(start_paused = true)]
async fn a_wrong_one_from_a_config_is_one_error_at_the_start(
    #[case] schedule: &str,
    #[case] zone: &'static str,
    #[case] cause: &str,
) {
    Script::new();
    let result = Runs::from("2027-01-08 01:00").during(schedule, zone, async {}).await;
    assert_eq!(result.as_ref().unwrap_err().failures().len(), 1);
    let report = report(result);
    assert!(report.contains("job (configure)") && report.contains(cause), "{report}");
}

/// Each case begins in the hours before a change, and lasts two days.
#[rstest]
// 02:00 becomes 03:00, and later 03:00 becomes 02:00.
#[case("30 2 * * *", "Europe/Berlin", "2027-03-27 12:00", "28T01:00 29T00:30")]
#[case("30 2 * * *", "europe/berlin", "2027-10-30 12:00", "31T00:30 01T01:30")]
#[case("30 2,14 * * *", "Europe/Berlin", "2027-03-27 20:00", "28T01:00 28T12:30 29T00:30 29T12:30")]
#[case("30 2,14 * * *", "Europe/Berlin", "2027-10-30 20:00", "31T00:30 31T13:30 01T01:30 01T13:30")]
#[case("*/30 2 * * *", "Europe/Berlin", "2027-03-27 12:00", "28T01:00 29T00:00 29T00:30")]
#[case("*/30 2 * * *", "Europe/Berlin", "2027-10-30 12:00", "31T00:00 31T00:30 01T01:00 01T01:30")]
#[case("30 2 * * *", "America/New_York", "2027-03-13 12:00", "14T07:00 15T06:30")]
#[case("30 1 * * *", "America/New_York", "2027-11-06 12:00", "07T05:30 08T06:30")]
// By half an hour, and in the other half of the year.
#[case("15 2 * * *", "Australia/Lord_Howe", "2027-10-02 00:00", "02T15:30 03T15:15")]
#[case("45 1 * * *", "Australia/Lord_Howe", "2027-04-03 00:00", "03T14:45 04T15:15")]
// At midnight.
#[case("@daily", "America/Havana", "2026-03-07 12:00", "08T05:00 09T04:00")]
#[case("@daily", "America/Havana", "2026-10-31 12:00", "01T04:00 02T05:00")]
#[tokio::test(start_paused = true)]
async fn a_time_of_day_that_a_change_skips_or_repeats_runs_once(
    #[case] schedule: &str,
    #[case] zone: &'static str,
    #[case] from: &str,
    #[case] expected: &str,
) {
    let runs = Runs::from(from);
    let lines =
        logged(async { runs.during(schedule, zone, sleep(48 * HOUR)).await.unwrap() }).await;
    assert_eq!((&*runs.text(), lines), (expected, Vec::new()));
}

#[rstest]
#[case("2027-03-28 00:00", "28T00:30 28T01:30 28T02:30")]
#[case("2027-10-31 00:00", "31T00:30 31T01:30 31T02:30")]
#[tokio::test(start_paused = true)]
async fn a_schedule_for_every_hour_keeps_its_rhythm(#[case] from: &str, #[case] expected: &str) {
    let runs = Runs::from(from);
    runs.during("30 * * * *", "Europe/Berlin", sleep(3 * HOUR)).await.unwrap();
    assert_eq!(runs.text(), expected);
}

/// Runs a job at 03:00 each day from the 4th at 01:00. It waits some hours before each jump, and a
/// day after the last.
async fn with_jumps(jumps: &[(u32, &str)]) -> (String, Vec<String>) {
    let runs = Runs::from("2027-01-04 01:00");
    let body = async {
        for (hours, time) in jumps {
            sleep(*hours * HOUR + secs(1)).await;
            runs.0.set(utc(time));
        }
        sleep(24 * HOUR).await;
    };
    let lines = logged(async { runs.during("0 3 * * *", "UTC", body).await.unwrap() }).await;
    (runs.text(), lines)
}

#[track_caller]
fn assert_one_line(lines: &[String], text: &str) {
    assert!(lines.len() == 1 && lines[0].contains(text), "{lines:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_is_set_forwards_brings_the_run_nearer() {
    assert_eq!(with_jumps(&[(0, "2027-01-04 02:58")]).await, ("04T03:00".into(), Vec::new()));
    // The wait notices within the minute for which the run may be late.
    let jumps = [(0, "2027-01-04 03:00"), (1, "2027-01-04 04:00")];
    assert_eq!(with_jumps(&jumps).await, ("04T03:00 05T03:00".into(), Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn runs_that_a_machine_slept_through_are_skipped_with_one_line() {
    let (runs, lines) = with_jumps(&[(1, "2027-01-04 09:00")]).await;
    assert_eq!(runs, "05T03:00");
    assert_one_line(&lines, "missed its run at 2027-01-04T03:00:00Z");

    let (runs, lines) = with_jumps(&[(1, "2027-01-20 09:00")]).await;
    assert_eq!(runs, "21T03:00");
    assert_one_line(&lines, "missed its runs from 2027-01-04T03:00:00Z until 2027-01-20T");
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_is_set_back_doubles_no_run() {
    let (runs, lines) = with_jumps(&[(3, "2027-01-04 02:00"), (2, "2027-01-04 04:00")]).await;
    assert_eq!(runs, "04T03:00 05T03:00");
    assert_one_line(&lines, "to 2027-01-04T03:00:00Z are done");
}

#[tokio::test(start_paused = true)]
async fn a_while_in_the_wrong_year_does_not_silence_the_schedule() {
    let (runs, _) = with_jumps(&[(3, "2035-06-20 02:00"), (2, "2027-01-04 07:00")]).await;
    assert_eq!(runs, "04T03:00 20T03:00 05T03:00");

    // It was wrong from the start.
    assert_eq!(with_jumps(&[(1, "2026-12-10 02:00")]).await, ("10T03:00".into(), Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_is_set_back_to_just_before_a_run_does_not_lose_it() {
    let runs = Runs::from("2035-06-20 01:00");
    let body = async {
        sleep(secs(1)).await;
        runs.0.set(utc("2027-01-04 03:00") - secs(5));
        sleep(HOUR).await;
    };
    runs.during("0 3 * * *", "UTC", body).await.unwrap();
    assert_eq!(runs.text(), "04T03:00");
}

#[lifespan]
struct EachMinute {
    #[input]
    s: Script,
    #[task(run = s.step("job").await?, at = "* * * * *")]
    job: Task,
}

fn about_missed_runs(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().filter(|line| line.contains("missed")).collect()
}

fn at_half_past() -> WallClock {
    WallClock::at(utc("2027-01-04 12:00") + secs(30))
}

#[tokio::test(start_paused = true)]
async fn runs_never_overlap_and_the_stop_waits_for_the_one_in_progress() {
    let s = Script::new().on("job", Takes(150_000)).on("job", Takes(10_000));
    let builder = EachMinute::builder(s).wall_clock(at_half_past()).stop_timeout(HOUR);
    let run = builder.scope(async |_| sleep(secs(211)).await);
    let lines = logged(async { run.await.unwrap() }).await;
    assert_eq!((&*s.timeline(), s.elapsed()), ("30s job; 210s job", secs(220)));
    let missed = "missed its runs from 2027-01-04T12:02:00Z until 2027-01-04T12:03:30Z";
    assert_one_line(&about_missed_runs(lines), missed);
}

#[tokio::test(start_paused = true)]
async fn a_jump_into_the_wrong_year_during_a_run_does_not_silence_the_schedule() {
    let (s, clock) = (Script::new().on("job", Takes(10_000)), at_half_past());
    let body = async |_: Handle<'_, EachMinute>| {
        for (wait, time) in [(35, "2035-06-20 02:00"), (65, "2027-01-04 12:02")] {
            sleep(secs(wait)).await;
            clock.set(utc(time) + secs(10));
        }
        sleep(secs(120)).await;
    };
    EachMinute::builder(s).wall_clock(clock.clone()).scope(body).await.unwrap();
    // The third is 12:02, which is less than a minute late.
    assert_eq!(s.times("job"), [30, 85, 115, 150, 210].map(secs));
}

#[tokio::test(start_paused = true)]
async fn by_default_a_failed_run_shows_in_health_until_one_succeeds() {
    let s = Script::new().on("job", Works).on("job", Fails).on("job", Panics);
    let minute = |number: u64| Some(utc("2027-01-04 12:00") + secs(60 * number));
    let body = async |app: Handle<'_, EachMinute>| {
        let expected = [
            (Status::Up, None, minute(1)),
            (Status::Up, minute(1), minute(2)),
            (Status::Degraded, minute(1), minute(3)),
            (Status::Degraded, minute(1), minute(4)),
            (Status::Up, minute(4), minute(5)),
        ];
        sleep(secs(1)).await;
        for (status, last, next) in expected {
            let health = Handle::health(&app).await;
            let times = (health.last_success("job"), health.next_run("job"));
            assert_eq!((health.status("job"), times), (Some(status), (last, next)));
            assert!(health.is_ready());
            sleep(secs(60)).await;
        }
    };
    let run = EachMinute::builder(s).wall_clock(at_half_past()).scope(body);
    let lines = logged(async { run.await.unwrap() }).await;
    assert!(lines.len() == 2 && lines[0].contains("it broke"), "{lines:#?}");
}

#[tokio::test(start_paused = true)]
async fn the_systems_clock_moves_on_with_paused_time() {
    let s = Script::new();
    EachMinute::builder(s).scope(async |_| sleep(HOUR).await).await.unwrap();
    // One more or less if the test began on a full minute.
    assert!((59..=61).contains(&s.count("job")), "{}", s.timeline());
}

#[lifespan]
struct Persistent {
    #[input]
    s: Script,
    #[task(run = s.step("job").await?, at = "* * * * *", on_error = restart)]
    job: Task,
}

#[tokio::test(start_paused = true)]
async fn under_restart_a_failed_run_is_repeated_until_the_next_instant() {
    let s = (0..40).fold(Script::new(), |s, _| s.on("job", Fails));
    let builder = Persistent::builder(s).wall_clock(at_half_past());
    builder.scope(async |_| sleep(secs(200)).await).await.unwrap();
    let runs = s.times("job");
    assert!(runs[0] == secs(30) && runs[1] < secs(31), "{runs:?}");
    for instant in [90, 150] {
        assert_eq!(runs.iter().filter(|run| run.as_secs() == instant).count(), 1, "{runs:?}");
    }
}

#[lifespan]
struct Spread {
    #[input]
    s: Script,
    #[task(run = s.step("job").await?, at = "* * * * *", jitter = "10m")]
    job: Task,
}

#[tokio::test(start_paused = true)]
async fn jitter_past_the_interval_loses_no_run() {
    fastrand::seed(7);
    let s = (0..100).fold(Script::new(), |s, _| s.on("job", Takes(20_000)));
    let builder = Spread::builder(s).wall_clock(at_half_past()).stop_timeout(HOUR);
    let run = builder.scope(async |_| sleep(secs(30 + 100 * 60)).await);
    let missed = about_missed_runs(logged(async { run.await.unwrap() }).await);
    assert_one_line(&missed, "13:41:00Z: the service was stopping");
    let since_the_first = s.times("job").into_iter().map(|run| run - secs(30));
    let (minutes, seconds): (Vec<_>, Vec<_>) =
        since_the_first.map(|run| (run.as_secs() / 60, run.as_secs() % 60)).unzip();
    assert_eq!(minutes, Vec::from_iter(0..100));
    assert!(seconds.iter().any(|it| *it < 15) && seconds.iter().any(|it| *it > 45), "{seconds:?}");
}

#[tokio::test(start_paused = true)]
async fn runs_that_a_fast_clock_made_early_are_named_when_it_is_put_right() {
    let (runs, lines) = with_jumps(&[(0, "2027-01-07 02:00"), (2, "2027-01-04 04:00")]).await;
    assert_eq!(runs, "07T03:00 05T03:00");
    assert!(lines[1].contains("from 2027-01-07T03:00:00Z to 2027-01-07T03:00:00Z"), "{lines:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_moment_past_the_end_of_the_calendar_does_not_end_the_schedule() {
    let (runs, _) = with_jumps(&[(0, "6000-01-01 00:00"), (1, "2027-01-04 04:00")]).await;
    assert_eq!(runs, "05T03:00");
}

#[lifespan]
struct Nightly {
    #[input]
    s: Script,
    #[input]
    jitter: Duration,
    #[task(run = s.step("warm up").await?, once)]
    warm_up: Task,
    #[task(run = s.step("job").await?, at = "0 3 * * *", jitter = jitter, after = [warm_up])]
    job: Task,
}

fn a_second_to_three(s: Script, jitter: Duration) -> lifespan::Builder<Nightly> {
    Nightly::builder(s, jitter).wall_clock(WallClock::at(utc("2027-01-04 03:00") - secs(1))).into()
}

#[rstest]
#[case::in_its_jitter(HOUR, 2)]
#[case::in_the_drain(Duration::ZERO, 0)]
#[tokio::test(start_paused = true)]
async fn a_run_that_the_stop_prevents_is_logged(#[case] jitter: Duration, #[case] lives: u64) {
    fastrand::seed(7);
    let s = Script::new();
    let lines = logged(async {
        let running = a_second_to_three(s, jitter).drain_delay(secs(2)).start().await.unwrap();
        sleep(secs(lives) + Duration::from_millis(10)).await;
        running.shutdown().await.unwrap();
    });
    assert_one_line(&lines.await, "its run at 2027-01-04T03:00:00Z: the service was stopping");
    assert_eq!(s.events(), "warm up");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_missed_behind_another_task_shows_until_the_next() {
    let s = Script::new().on("warm up", Takes(300_000));
    let body = async |app: Handle<'_, Nightly>| {
        for (wait, status) in [(HOUR, Status::Degraded), (24 * HOUR, Status::Up)] {
            sleep(wait).await;
            assert_eq!(Handle::health(&app).await.status("job"), Some(status));
        }
    };
    let run = a_second_to_three(s, Duration::ZERO).scope(body);
    assert_one_line(&logged(async { run.await.unwrap() }).await, "the task was held up");
}

#[tokio::test(start_paused = true)]
async fn a_job_is_degraded_during_its_retries_too() {
    let s = Script::new().on("job", Fails).on("job", Takes(10_000));
    let body = async |app: Handle<'_, Persistent>| {
        for (wait, status) in [(35, Status::Degraded), (10, Status::Up)] {
            sleep(secs(wait)).await;
            assert_eq!(Handle::health(&app).await.status("job"), Some(status));
        }
    };
    Persistent::builder(s).wall_clock(at_half_past()).scope(body).await.unwrap();
}
