//! Unrelated tasks that take 20 to 185 ms to finish once they are told to.

use std::time::{Duration, Instant};

use anyhow::Result;
use lifespan::{Stop, Task, lifespan};
use seq_macro::seq;
use tokio::time::sleep;

use crate::table::{Target, Unit, row};

seq!(N in 0..12 {
    #[lifespan(concurrent)]
    struct Workers {
        #( #[task(run = work(stop, N).await)] task~N: Task, )*
    }
});

fn takes(task: u64) -> Duration {
    Duration::from_millis(20 + 15 * task)
}

async fn work(stop: Stop, task: u64) {
    stop.await;
    sleep(takes(task)).await;
}

pub(super) async fn run() -> Result<()> {
    let running = Workers::builder().start().await?;
    sleep(Duration::from_millis(100)).await;
    let began = Instant::now();
    running.shutdown().await?;
    let ours = began.elapsed().as_secs_f64();

    let work = "stop, 12 unrelated tasks";
    let one_by_one = (0..12).map(takes).sum::<Duration>().as_secs_f64();
    row(work, ours, "one by one", one_by_one, Unit::Seconds, Target::None);
    row(work, ours, "the slowest", takes(11).as_secs_f64(), Unit::Seconds, Target::Within(1.05));
    Ok(())
}
