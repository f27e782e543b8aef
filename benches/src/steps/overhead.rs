//! Steps that do nothing and need no drop, so that only the engine is timed.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use lifespan::lifespan;
use seq_macro::seq;
use tokio::runtime::{Builder, Runtime};

use crate::measure::compare;
use crate::table::{Target, Unit, row};

macro_rules! time {
    ($runtimes:ident, $steps:literal) => {{
        seq!(N in 0..$steps {
            #[lifespan]
            struct Steps {
                #( #[resource(acquire = black_box(N))] step~N: u64, )*
            }
        });
        let engine = async || Ok(Steps::builder().scope(async |_| ()).await?);
        let by_hand = async || {
            black_box(std::array::from_fn::<_, $steps, _>(black_box));
            Ok(())
        };
        for (runtime, on) in $runtimes {
            let [ours, theirs] = compare(
                101,
                [&|| runtime.block_on(a_step($steps, engine)), &|| runtime.block_on(a_step($steps, by_hand))],
            )?;
            let work = format!("a step, of {} that do nothing, {on}", $steps);
            row(&work, ours, "by hand", theirs, Unit::Seconds, Target::Under(10e-6));
        }
    }};
}

pub fn run(runtime: &Runtime) -> Result<()> {
    let one_thread = Builder::new_current_thread().enable_all().build()?;
    let runtimes = [(&one_thread, "one thread"), (runtime, "all cores")];
    time!(runtimes, 10);
    time!(runtimes, 100);
    time!(runtimes, 1000);
    Ok(())
}

async fn a_step(steps: u32, start_and_stop: impl AsyncFn() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    start_and_stop().await?;
    Ok(began.elapsed().as_secs_f64() / f64::from(steps))
}
