//! Ready-made resources for [lifespan]: each is acquired, checked and released by one `with = ..`.
//!
//! Each client has a module, and a cargo feature that builds that client alone.
//!
//! | Module | Features |
//! |---|---|
//! | `sqlx` | `postgres`, `mysql`, `sqlite` |
//! | `deadpool_postgres` | `deadpool-postgres` |
//! | `redis`, `nats`, `kafka` | `redis`, `nats`, `kafka` |
//! | `opentelemetry`, `log_file` | `opentelemetry`, `log-file` |
//! | `child` (Unix only) | `child` |
//! | `tls`, `watch` | `tls`, `watch` |
//!
//! A provider's `options` method changes the client's own options. No provider puts the password
//! of a URL into an error, a log line or its `Debug` output.

#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, unnameable_types)]

#[allow(dead_code, reason = "each feature uses only part of what they share")]
mod shared;

#[cfg(all(feature = "child", unix))]
pub mod child;
#[cfg(feature = "deadpool-postgres")]
pub mod deadpool_postgres;
#[cfg(feature = "kafka")]
pub mod kafka;
#[cfg(feature = "log-file")]
pub mod log_file;
#[cfg(feature = "nats")]
pub mod nats;
#[cfg(feature = "opentelemetry")]
pub mod opentelemetry;
#[cfg(feature = "redis")]
pub mod redis;
#[cfg(feature = "_sqlx")]
pub mod sqlx;
#[cfg(feature = "tls")]
pub mod tls;
#[cfg(feature = "watch")]
pub mod watch;

#[cfg(any(feature = "log-file", feature = "opentelemetry"))]
mod subscriber;
