//! The actix-web adapter, in this process and over real sockets.

mod extractors;
mod http2;
mod per_request;
mod serving;
mod settings;
mod stopping;
mod support;
mod workers;
