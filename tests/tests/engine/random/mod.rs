//! Random plans with random faults, held against a plain model of the promises.
//!
//! A [`case`] is turned into the [`tables`] that the macro would emit. Its code records spans in a
//! [`world`], which the [`model`] then judges. `PLAN_SEEDS=7..8` chooses the cases.
//! [`replacing`] does the same for reloads and losses, and [`jumps`] for a wall clock that is set.

mod case;
mod jumps;
mod model;
mod replacing;
mod tables;
mod world;

use std::future::pending;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use lifespan::{Error, Handle};
use tokio::runtime;
use tokio::time::{sleep, timeout};

use self::case::{Case, Ending, Pace};
use self::tables::Root;
use self::world::{Job, World};
use crate::script::{secs, silence_the_log};

#[test]
fn ten_thousand_plans_keep_the_promises_on_paused_time() {
    check(Pace::Timed, 10_000);
}

#[test]
fn plans_that_never_wait_keep_the_promises_on_real_threads() {
    check(Pace::Instant, 500);
}

fn runtime_for(pace: Pace) -> runtime::Runtime {
    silence_the_log();
    let runtime = match pace {
        Pace::Timed => {
            runtime::Builder::new_current_thread().enable_time().start_paused(true).build()
        }
        Pace::Instant => {
            runtime::Builder::new_multi_thread().enable_time().worker_threads(3).build()
        }
    };
    runtime.unwrap()
}

fn seeds(cases: u64) -> Range<u64> {
    std::env::var("PLAN_SEEDS").map_or(0..cases, |seeds| {
        let (from, to) = seeds.split_once("..").expect("PLAN_SEEDS is a range, such as 7..8");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

fn check(pace: Pace, cases: u64) {
    let runtime = runtime_for(pace);
    for seed in seeds(cases) {
        let world = runtime.block_on(play(Case::random(seed, pace)));
        if let Err(broken) = model::judge(&world) {
            panic!("seed {seed}: {broken}\n{world}");
        }
    }
}

async fn play(case: Case) -> Arc<World> {
    // The jitter of a run or a restart comes from this thread's generator.
    fastrand::seed(case.seed);
    let world = World::new(case);
    let run = timeout(world.case.pace.never(), run(&world));
    let result = run.await.unwrap_or_else(|_| panic!("the run never ended\n{world}"));
    if result.is_none() {
        world.wait_for_the_teardown().await;
    }
    world.end(result);
    drop(world.take_holds());
    assert!(tasks_end(world.case.pace).await, "tokio tasks are left\n{world}");
    world
}

async fn tasks_end(pace: Pace) -> bool {
    let all_gone = async {
        while runtime::Handle::current().metrics().num_alive_tasks() > 0 {
            sleep(pace.moment()).await;
        }
    };
    timeout(pace.never(), all_gone).await.is_ok()
}

/// `None` if nobody stayed to hear the result.
async fn run(world: &Arc<World>) -> Option<Result<(), Error>> {
    let Case { ending, stop_after, stop_timeout, .. } = world.case;
    let builder = tables::builder(world).step_timeout(world.case.pace.step_timeout());
    let builder = builder.stop_timeout(stop_timeout);
    let moment = {
        let world = world.clone();
        async move {
            wait(stop_after).await;
            world.stop_begins();
        }
    };
    let body = async |_: Handle<'_, Root>| {
        let _span = world.begin(0, 0, Job::Body);
        pending::<()>().await;
    };
    match ending {
        Ending::Trigger => Some(builder.stop_on(moment).serve(()).await),
        Ending::BodyReturns => Some(
            builder
                .scope(async |_| {
                    let _span = world.begin(0, 0, Job::Body);
                    moment.await;
                })
                .await,
        ),
        Ending::DroppedFuture => tokio::select! {
            biased;
            result = builder.scope(body) => Some(result),
            () = moment => None,
        },
        Ending::Shutdown | Ending::DroppedRunning => {
            let running = match builder.start().await {
                Ok(running) => running,
                Err(error) => return Some(Err(error)),
            };
            tokio::select! {
                biased;
                () = running.stopped() => {}
                () = moment => {}
            }
            match ending {
                Ending::Shutdown => Some(running.shutdown().await),
                _ => None,
            }
        }
    }
}

async fn wait(time: Duration) {
    if !time.is_zero() {
        sleep(time).await;
    }
}

impl Pace {
    fn step_timeout(self) -> Duration {
        secs(if self == Self::Timed { 3 } else { 60 })
    }

    /// Longer than any run can take.
    fn never(self) -> Duration {
        secs(if self == Self::Timed { 3600 } else { 120 })
    }

    fn moment(self) -> Duration {
        Duration::from_millis(if self == Self::Timed { 1000 } else { 1 })
    }
}
