//! The main example, as a real process on a real SQLite file.
#![cfg(unix)]

mod api;
mod delivery;
mod home;
mod reloading;
mod rolling_restart;
mod socket_activation;
mod starting;
mod stopping;
mod transactions;
