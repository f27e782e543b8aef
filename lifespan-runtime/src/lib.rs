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
#![warn(missing_docs)]
#![cfg_attr(
    not(all(feature = "actix", feature = "axum", feature = "tonic")),
    allow(dead_code, reason = "each framework uses only part of what they share")
)]

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;
#[cfg(feature = "actix")]
pub mod actix;
#[cfg(feature = "axum")]
pub mod axum;
mod builder;
mod call;
mod control;
mod cx;
mod engine;
mod entry;
mod error;
mod health;
mod journal;
mod launch;
mod macros;
mod observe;
mod per_request;
mod plan;
mod retry;
mod run;
mod running;
mod server;
mod settings;
mod signals;
mod state;
mod stop;
mod sync;
mod task;
#[cfg(feature = "testing")]
pub mod testing;
mod timeline;
#[cfg(feature = "tonic")]
pub mod tonic;
mod tracker;

pub use crate::builder::Builder;
pub use crate::cx::Cx;
pub use crate::error::{Action, BoxError, Error, Failure, FailureKind};
pub use crate::health::{Health, Phase, Status};
pub use crate::macros::*;
pub use crate::per_request::{Outcome, PerRequest};
pub use crate::plan::Plan;
pub use crate::retry::Retry;
pub use crate::running::Running;
#[cfg(feature = "_http")]
pub use crate::server::Address;
#[cfg(feature = "_hyper")]
pub use crate::server::ProbeServer;
pub use crate::server::Servers;
#[cfg(feature = "_http")]
pub use crate::server::connection::Peer;
pub use crate::state::{Handle, JoinHandle, Key, Lifespan, Link, RouterState, Unavailable};
pub use crate::stop::Stop;
pub use crate::task::Task;
pub use crate::timeline::Timeline;
