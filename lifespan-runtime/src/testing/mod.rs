//! Fixtures, test clients, and faults on demand. It needs the `testing` feature.
//!
//! - [`Fixture`] is a started lifespan that is released when it is dropped, and [`Shared`] lends
//!   one to many tests.
//! - [`client`] sends requests to a router while its lifespan is up, as do `actix_client` and
//!   `tonic_client` with those features.
//! - [`Inject`] makes one step fail, panic or hang.
//! - [`assert_unwinds`] does that to every step in turn.
//!
//! None of them binds a port or installs a signal handler, so any number of tests can run side by
//! side, on real or paused time.

#[cfg(feature = "actix")]
mod actix_client;
mod client;
mod fault;
mod fixture;
mod leaks;
mod reloads;
mod runtime;
mod sweep;
#[cfg(feature = "tonic")]
mod tonic_client;

/// The crate whose `TestServer` [`client`] lends out.
pub use axum_test;

#[cfg(feature = "actix")]
pub use self::actix_client::actix_client;
pub use self::client::{client, client_with, client_with_state};
pub use self::fault::{Fault, Inject};
pub use self::fixture::{Fixture, Shared};
pub use self::sweep::assert_unwinds;
#[cfg(feature = "tonic")]
pub use self::tonic_client::tonic_client;
