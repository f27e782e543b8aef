//! Ordered start-up, graceful shutdown and scoped state for tokio services, from one struct.
//!
//! Fields read like `let` statements: each expression sees the fields above it. Start-up goes down
//! the struct, and teardown goes back up, however the run ends.
//!
//! ```
//! use lifespan::{Task, lifespan};
//! use tokio::fs::File;
//!
//! #[lifespan]
//! struct AppState {
//!     #[input]
//!     path: std::path::PathBuf,
//!
//!     #[resource(acquire = File::create(path).await?, release = journal.sync_all().await?)]
//!     journal: File,
//!
//!     #[task(run = stop.await)]
//!     worker: Task,
//! }
//!
//! #[lifespan::main]
//! async fn main() -> Result<(), lifespan::Error> {
//!     let path = std::env::temp_dir().join("lifespan-journal");
//!     let size = AppState::builder(path).run(async |app| app.journal().metadata().await).await?;
//!     assert_eq!(size.unwrap().len(), 0);
//!     Ok(())
//! }
//! ```
//!
//! # Where to look
//!
//! - [`#[lifespan]`](macro@lifespan) declares the state.
//! - [`Builder`] runs it: as a service, a job, a test or a fixture.
//! - [`Handle`] reaches it from a request, and [`Link`] is a router's state.
//! - [`Error`] says everything that went wrong.

#![forbid(unsafe_code)]
#![warn(missing_docs, unnameable_types)]
#![cfg_attr(
    not(all(feature = "actix", feature = "axum", feature = "tonic")),
    allow(dead_code, reason = "each framework uses only part of what they share")
)]

// The layers, lowest first. Each uses only those before it, as `.ci/layers` checks.

mod base;

mod report;

mod plan;

mod step;

mod state;

mod per_request;

pub mod server;

mod engine;

mod observe;

mod process;

#[cfg(any(feature = "_hyper", feature = "actix"))]
mod http;

#[cfg(feature = "actix")]
pub mod actix;
#[cfg(feature = "axum")]
pub mod axum;
#[cfg(feature = "tonic")]
pub mod tonic;

mod builder;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;
mod macros;
#[cfg(test)]
mod races;
#[cfg(feature = "testing")]
pub mod testing;

pub use crate::base::Stop;
pub use crate::base::clock::WallClock;
pub use crate::builder::{Builder, Running};
#[cfg(feature = "_hyper")]
pub use crate::http::ProbeServer;
pub use crate::macros::*;
pub use crate::observe::timeline::Timeline;
pub use crate::per_request::{Outcome, PerRequest, RequestProvider};
pub use crate::plan::Plan;
pub use crate::report::{
    Action, BoxError, Error, Event, Failure, FailureKind, Health, Phase, Status,
};
pub use crate::server::Servers;
#[cfg(feature = "_http")]
pub use crate::server::{Address, Peer};
pub use crate::state::{
    Contains, Exclusive, Extractor, Handle, JoinHandle, Key, Lifespan, Link, MountKey, Reject,
    Reloaded, RequestKey, RouterState, Unavailable,
};
pub use crate::step::{Claim, Completion, Cx, Provider, Retry, Task};
