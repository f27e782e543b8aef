//! `lifespan::testing`.

mod client;
mod faults;
mod fixtures;
mod leaks;
mod other_clients;
mod reloads;
mod shared;
mod side_by_side;
mod sweep;

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

/// The message with which `future` panics.
async fn panic_of(future: impl Future) -> String {
    let panic = AssertUnwindSafe(future).catch_unwind().await.map(drop).expect_err("no panic");
    match panic.downcast::<String>() {
        Ok(text) => *text,
        Err(panic) => panic.downcast_ref::<&str>().expect("a message").to_string(),
    }
}
