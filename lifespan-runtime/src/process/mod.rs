//! The process around a run: its `main`, its environment and its signals.

pub(crate) mod main;
mod platform;
pub(crate) mod settings;
pub(crate) mod signals;
