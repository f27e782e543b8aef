//! Two instances behind HAProxy are restarted in turn, under load. `.ci/rolling-restart` runs this.

mod load;
mod proxy;

use std::collections::HashSet;
use std::time::Instant;

use lifespan_tests::process::Process;

use self::load::Load;
use self::proxy::{Port, Proxy};
use crate::home::{Home, SERVICE};

/// The proxy notices within 200 ms.
const DRAIN_DELAY_MS: &str = "1000";

#[tokio::test]
#[ignore = "needs HAProxy"]
async fn lifespan_fails_no_request_and_loses_no_note() {
    let delay = ("LIFESPAN_DRAIN_DELAY", &*format!("{DRAIN_DELAY_MS}ms"));
    assert_eq!(roll("lifespan", SERVICE, delay).await, Damage::default());
}

/// Whether it fails requests is the measurement. The notes are the same code, and must be safe.
#[tokio::test]
#[ignore = "needs HAProxy"]
async fn plain_axum_for_comparison() {
    let program = env!("CARGO_BIN_EXE_plain-service");
    let damage = roll("axum::serve", program, ("DRAIN_DELAY_MS", DRAIN_DELAY_MS)).await;
    assert_eq!((damage.lost, damage.doubled), (0, 0));
}

/// Shows that the other two could fail.
#[tokio::test]
#[ignore = "needs HAProxy"]
async fn without_a_drain_delay_requests_fail() {
    let damage = roll("lifespan, no delay", SERVICE, ("LIFESPAN_DRAIN_DELAY", "0")).await;
    assert!(damage.failed > 0 && (damage.lost, damage.doubled) == (0, 0), "{damage:?}");
}

#[derive(Debug, Default, PartialEq)]
struct Damage {
    /// Requests without their proper response.
    failed: usize,
    /// Notes that got a 201 and are missing from the database or the file.
    lost: usize,
    /// Notes that are in either more than once.
    doubled: usize,
}

async fn roll(name: &str, program: &str, delay: (&str, &str)) -> Damage {
    let restarts = std::env::var("RESTARTS").map_or(6, |count| count.parse().expect("RESTARTS"));
    let (home, ports) = (Home::new(), [Port::reserve(), Port::reserve()]);
    let start = async |port: &Port| {
        let mut command = home.command(program);
        command.env("PORT", port.address.port().to_string()).env(delay.0, delay.1);
        let instance = Process::start(command);
        instance.address().await;
        instance
    };
    let mut instances = [start(&ports[0]).await, start(&ports[1]).await];
    let proxy = Proxy::start(&home, &ports).await;

    let (load, began) = (Load::start(proxy.port.address), Instant::now());
    for which in (0..2).cycle().take(restarts) {
        instances[which].terminate();
        instances[which].exit().await.code(0);
        proxy.wait_until(which, "DOWN").await;
        instances[which] = start(&ports[which]).await;
        proxy.wait_until(which, "UP").await;
        load.wait_for_more_notes().await;
    }
    let (tally, took) = (load.stop().await, began.elapsed());

    let copies = [home.stored().await, home.delivered().await];
    let sets = copies.each_ref().map(HashSet::<&String>::from_iter);
    let is_lost = |text: &&String| sets.iter().any(|set| !set.contains(text));
    let damage = Damage {
        failed: tally.failures.len(),
        lost: tally.created.iter().filter(is_lost).count(),
        doubled: copies.iter().zip(&sets).map(|(copy, set)| copy.len() - set.len()).sum(),
    };
    println!(
        "{name}: {restarts} restarts in {took:.0?}, {} requests, {} notes, slowest {:.0?}: {damage:?}",
        tally.requests,
        tally.created.len(),
        tally.slowest,
    );
    tally.failures.iter().take(3).for_each(|failure| println!("  such as {failure}"));
    damage
}
