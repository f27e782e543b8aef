//! Random plans whose values are reloaded, lost and healed, in a storm of faults that the stop may
//! interrupt at any moment.
//!
//! These are smaller than the other plans, and their faults are drawn as the run goes. [`clients`]
//! use the service meanwhile, and the [`model`] judges what they see.

mod case;
mod clients;
mod model;
mod tables;
mod world;

use std::time::Duration;

use lifespan::{Event, Handle, Running};
use tokio::time::{sleep, timeout};

use self::case::Case;
use self::clients::Client;
use self::tables::State;
use self::world::{Weather, World};
use super::case::Pace;
use super::{runtime_for, seeds, tasks_end, wait};

/// Longer than any healing takes. It ends between two ticks of any timer.
const CALM: Duration = Duration::from_millis(25_025);

#[test]
fn plans_with_reloads_and_losses_keep_the_promises_on_paused_time() {
    check(Pace::Timed, 300);
}

#[test]
fn plans_with_reloads_and_losses_keep_the_promises_on_real_threads() {
    check(Pace::Instant, 100);
}

fn check(pace: Pace, cases: u64) {
    let runtime = runtime_for(pace);
    for seed in seeds(cases) {
        runtime.block_on(async {
            fastrand::seed(seed);
            let world = World::new(Case::random(seed, pace));
            let ended = timeout(pace.never(), play(world)).await.is_ok() && tasks_end(pace).await;
            world.require(ended, || "the run, or one of its tokio tasks, never ended".into());
            model::each_value_was_released_once(world);
            let broken = world.ledger().broken.first().cloned();
            broken.inspect(|broken| panic!("seed {seed}: {broken}\n{world}"));
        });
    }
}

async fn play(world: &'static World) {
    let builder = tables::builder(world).step_timeout(world.case.pace.step_timeout());
    let builder = builder.on_event(|event| {
        world.ledger().is_stopping |= matches!(event, Event::Stop { .. });
    });
    let running = builder.stop_timeout(Duration::from_secs(100)).start().await.unwrap();
    world.ledger().weather = Weather::Storm;
    let client = Client { world, link: Handle::link(&running.handle()) };
    tokio::spawn(client.reload());
    tokio::spawn(client.probe());
    tokio::spawn(client.request());
    tokio::spawn(client.request());
    // It overstays in its task's result, which nobody takes until the run is over.
    let holder = tokio::spawn(client.hold());

    let stopped_itself = tokio::select! {
        biased;
        () = running.stopped() => true,
        () = weather_the_storm(client, &running) => false,
    };
    world.log("the stop is asked for".into());
    let result = running.shutdown().await;
    world.log(format!("the run gives {result:?}"));
    model::the_run_survives(world, stopped_itself, &result);
    model::nothing_unreachable_lingers(world, &Vec::new());
    drop(holder);
}

async fn weather_the_storm(client: Client, running: &Running<State>) {
    let world = client.world;
    wait(world.case.storm).await;
    if !world.case.calms_down {
        return;
    }
    world.log("the storm is over".into());
    world.ledger().weather = Weather::Calm;
    sleep(CALM).await;
    let is_ready = Handle::health(&running.handle()).await.is_ready();
    // A stop that it began by itself may still be waiting for a handle.
    if let Some(sight) = client.sight().filter(|_| is_ready || !world.ledger().may_stop_itself) {
        world.require(is_ready, || "it is not ready".into());
        model::everything_has_healed(world, &sight);
        model::nothing_unreachable_lingers(world, &sight);
    }
}
