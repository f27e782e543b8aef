//! The actix-web adapter, in this process and over real sockets.

mod extractors;
mod per_request;
mod serving;
mod stopping;
mod support;
mod workers;
