//! Nothing grows with the number of runs or requests, and a crowd does not spoil a stop.
//!
//! `FULL_SCALE=1 cargo test --release --workspace --test scale -- --nocapture` runs these at their full size.
#![cfg(target_os = "linux")]

mod crowded_stop;
mod flat;
mod usage;

use std::env;
use std::process::Command;

const CHILD: &str = "SCALE_CHILD";

fn size(short: usize, full: usize) -> usize {
    if env::var_os("FULL_SCALE").is_some() { full } else { short }
}

/// A command that runs the calling test again in a process of its own, or `None` in that process.
fn this_test_alone() -> Option<Command> {
    if env::var_os(CHILD).is_some() {
        return None;
    }
    let mut command = lifespan_tests::process::command(env::current_exe().unwrap());
    let test = std::thread::current();
    command.args(["--exact", "--nocapture", test.name().unwrap()]).env(CHILD, "1");
    Some(command)
}
