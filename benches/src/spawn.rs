//! Tracked work that uses the state, from its spawn to its result.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures_util::future::try_join_all;
use lifespan::{Handle, lifespan};
use tokio::runtime::Builder;
use tokio::task::JoinError;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::measure::{compare, cores};
use crate::table::{Target, Unit, row};

const BATCHES: u32 = 1_000;
const BATCH: u32 = 50;

#[lifespan]
struct App {
    #[input]
    value: u64,
}

pub fn run() -> Result<()> {
    for (threads, on) in [(1, "one core"), (cores(), "all cores")] {
        let runtime = Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
        let running = runtime.block_on(App::builder(1).start())?;
        let link = Handle::link(&running.handle());
        let (tracker, arc, token) = (TaskTracker::new(), Arc::new(1_u64), CancellationToken::new());

        let with_handle = || async move {
            let value = link.field::<app::Value>()?;
            batches(|| Handle::spawn(&value, async |value| *value)).await
        };
        let with_token = || {
            let (tracker, arc, token) = (tracker.clone(), arc.clone(), token.clone());
            batches(move || {
                let arc = arc.clone();
                tracker.spawn(token.clone().run_until_cancelled_owned(async move { *arc }))
            })
        };
        let [ours, theirs] = compare(
            21,
            [&|| runtime.block_on(each(threads, with_handle)), &|| {
                runtime.block_on(each(threads, with_token))
            }],
        )?;
        let work = format!("`Handle::spawn`, {on}");
        let beside = "`TaskTracker` and a `CancellationToken`";
        row(&work, ours, beside, theirs, Unit::Seconds, Target::Better(1.0));
        runtime.block_on(running.shutdown())?;
    }
    Ok(())
}

async fn batches<T, F: Future<Output = Result<T, JoinError>>>(spawn: impl Fn() -> F) -> Result<()> {
    for _ in 0..BATCHES {
        let tasks: Vec<_> = (0..BATCH).map(|_| spawn()).collect();
        for task in tasks {
            task.await?;
        }
    }
    Ok(())
}

/// Seconds a spawn, with one spawner on each thread.
async fn each<F>(threads: usize, spawner: impl Fn() -> F) -> Result<f64>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let began = Instant::now();
    let spawners = try_join_all((0..threads).map(|_| tokio::spawn(spawner()))).await?;
    spawners.into_iter().collect::<Result<()>>()?;
    Ok(began.elapsed().as_secs_f64() / f64::from(BATCHES * BATCH))
}
