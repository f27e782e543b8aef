//! A notes API on PostgreSQL, Redis and NATS. Start reading at [`Service`].

pub mod api;
mod broker;
mod cache;
pub mod config;
pub mod migration;
mod note;
mod outbox;
mod report;
mod service;

pub use crate::service::Service;

// This page uses the same clients, which the main workspace does not build.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/recipes.md")]
mod recipes {}
