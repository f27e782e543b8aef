//! What a request spends on reaching the state.

mod axum;
mod replaceable;

use anyhow::Result;
use lifespan::{Extract, Handle, lifespan};
use seq_macro::seq;

use crate::measure::cores;

const ROUNDS: usize = 15;
const CALLS: u32 = 300_000;

#[lifespan]
struct Small {
    #[input]
    value: u64,
}

seq!(N in 0..200 {
    #[lifespan]
    struct Large {
        #( #[resource(acquire = N)] value~N: u64, )*
    }
});

#[lifespan]
struct Parent {
    #[resource(acquire = 1)]
    own: u64,

    #[mount(with = Small::builder(2))]
    child: Small,
}

#[derive(Extract)]
struct Both<'a> {
    own: parent::Own<'a>,
    mounted: small::Value<'a>,
}

/// `Arc<u64>`s made in a row would share a cache line, which real pools and clients do not.
#[derive(Default)]
#[repr(align(128))]
struct Resource(u64);

pub fn run() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let small = runtime.block_on(Small::builder(1).start())?;
    let large = runtime.block_on(Large::builder().start())?;
    let parent = runtime.block_on(Parent::builder().start())?;
    let small = Handle::link(&small.handle());
    let large = Handle::link(&large.handle());
    let parent = Handle::link(&parent.handle());

    for (threads, on) in [(1, "one core"), (cores(), "all cores")] {
        axum::run(threads, on, small, large, parent)?;
        runtime.block_on(replaceable::run(threads, on))?;
    }
    Ok(())
}
