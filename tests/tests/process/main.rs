//! What only a whole process shows: signals, exit codes, forced exits and the environment.
#![cfg(unix)]

mod blocked_threads;
mod broken_output;
mod environment;
mod failures;
mod fixture;
#[cfg(target_os = "linux")]
mod in_a_container;
mod jobs;
mod platforms;
mod signals;
