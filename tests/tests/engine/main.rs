//! The engine, on paused time: each test is a struct, a script of what goes wrong, and the order
//! of events that must follow.

mod attachments;
mod blocking;
mod calendars;
mod claims;
mod draining;
mod failures;
mod handles;
mod healing;
mod mounts;
mod optional_mounts;
mod order;
mod periodic;
mod random;
mod reloads;
mod report;
mod resources;
mod running;
mod schedules;
mod script;
mod spawned;
mod tasks;
mod threads;
mod timing;
