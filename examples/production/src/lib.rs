//! A notes API on PostgreSQL, Redis and NATS. Start reading at [`Service`].

pub mod api;
mod broker;
mod cache;
pub mod config;
mod database;
pub mod migration;
mod note;
mod outbox;
mod service;
mod telemetry;

pub use crate::service::Service;

// The recipes use this package's clients, so they are compiled here.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/recipes.md")]
mod recipes {}
