//! How servers stop: one table, whose rows are the tests and whose columns are the frameworks, the
//! protocols and tokio's flavours. Each cell is a process that gets real signals.
#![cfg(unix)]

mod accepting;
mod connections;
mod deadline;
mod draining;
mod floods;
mod half_closed;
mod idle_timeout;
mod in_process;
#[cfg(target_os = "linux")]
mod inherited;
mod listeners;
mod lost_requests;
mod own_servers;
mod probes;
mod requests;
mod settings;
mod several_addresses;
mod silent_clients;
mod stalls;
mod streams;
mod table;
mod under_load;
