//! The processor time of tasks that do nothing, once a second.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use lifespan::{Task, lifespan};
use nix::time::ClockId;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};

use crate::table::{Target, Unit, row};

const EACH_SECOND: &str = "* * * * * *";
const SECOND: Duration = Duration::from_secs(1);
const TICKS: u32 = 4;

static RUNS: AtomicU32 = AtomicU32::new(0);

#[lifespan]
struct App {
    #[input]
    tasks: usize,
    #[input]
    cron: bool,

    #[task(run = job(), at = EACH_SECOND, workers = *tasks, when = *cron)]
    scheduled: Task,
    #[task(run = job(), every = SECOND, workers = *tasks, when = !*cron)]
    periodic: Task,
}

fn job() {
    RUNS.fetch_add(1, Relaxed);
}

pub fn run() -> Result<()> {
    let runtime = Runtime::new()?;
    for (cron, key, beside) in [(true, "at", "croner and `sleep`"), (false, "every", "`interval`")]
    {
        for tasks in [1, 1_000] {
            let ours = runtime
                .block_on(App::builder(tasks, cron).scope(async |_| a_run(tasks).await))??;
            let theirs = runtime.block_on(async {
                let _running: JoinSet<_> = (0..tasks).map(|_| by_hand(cron)).collect();
                a_run(tasks).await
            })?;
            let work = format!("a run with `{key}`, of {tasks} a second");
            row(&work, ours, beside, theirs, Unit::Seconds, Target::None);
        }
    }
    Ok(())
}

async fn by_hand(cron: bool) -> Result<()> {
    let (pattern, mut ticks) = (EACH_SECOND.parse::<Cron>()?, interval(SECOND));
    loop {
        if cron {
            let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
            let next =
                SystemTime::try_from(pattern.find_next_occurrence(&now, false)?.timestamp())?;
            sleep(next.duration_since(SystemTime::now()).unwrap_or_default()).await;
        } else {
            ticks.tick().await;
        }
        job();
    }
}

/// The whole process's time over a few seconds, divided by the runs that were made in them.
async fn a_run(tasks: usize) -> Result<f64> {
    let used = || anyhow::Ok(Duration::from(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?));
    sleep(SECOND / 2).await;
    RUNS.store(0, Relaxed);
    let before = used()?;
    sleep(TICKS * SECOND).await;
    let (took, runs) = (used()? - before, RUNS.load(Relaxed));
    ensure!(runs >= (TICKS - 1) * u32::try_from(tasks)?, "only {runs} runs were made");
    Ok((took / runs).as_secs_f64())
}
