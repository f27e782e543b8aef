//! A test client, and faults on demand. It needs the `testing` feature.
//!
//! - [`client`] sends requests to a router while its lifespan is up.
//! - [`Inject`] makes one step fail, panic or hang.
//! - [`assert_unwinds`] does that to every step in turn.
//!
//! None of them binds a port or installs a signal handler, so any number of tests can run side by
//! side, on real or paused time.

mod client;
mod fault;
mod sweep;

/// The crate whose `TestServer` [`client`] lends out.
pub use axum_test;

pub use self::client::{client, client_with};
pub use self::fault::{Fault, Inject};
pub use self::sweep::assert_unwinds;
