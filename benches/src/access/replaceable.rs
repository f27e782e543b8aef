//! A value that a reload may replace.

use std::hint::black_box;

use anyhow::Result;
use arc_swap::ArcSwap;
use lifespan::{Handle, lifespan};

use super::{CALLS, ROUNDS, Resource};
use crate::measure::{compare, per_call};
use crate::table::{Target, Unit, row};

#[lifespan]
struct App {
    #[resource(acquire = Resource::default(), reload)]
    setting: Resource,
}

pub(super) async fn run(threads: usize, on: &str) -> Result<()> {
    let running = App::builder().start().await?;
    let link = Handle::link(&running.handle());
    link.reload().await?;
    let swap = ArcSwap::from_pointee(Resource::default());

    let linked = || _ = black_box(black_box(&link).field::<app::Setting>().expect("it is up").0);
    let swapped = || _ = black_box(black_box(&swap).load_full().0);
    let [ours, theirs] = compare(
        ROUNDS,
        [&|| Ok(per_call(threads, CALLS, || linked)), &|| Ok(per_call(threads, CALLS, || swapped))],
    )?;
    let work = format!("a replaceable field through a link, {on}");
    let target = Target::Better(if threads > 1 { 4.0 } else { 1.5 });
    row(&work, ours, "`ArcSwap::load_full`", theirs, Unit::Seconds, target);
    Ok(running.shutdown().await?)
}
