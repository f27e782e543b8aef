//! What the servers of all HTTP frameworks share.

pub(crate) mod connection;
#[cfg(feature = "_hyper")]
pub(crate) mod hyper;
pub(crate) mod limit_setters;
#[cfg(feature = "_hyper")]
mod probe_server;
pub(crate) mod probes;
pub(crate) mod setters;
pub(crate) mod settings;

#[cfg(feature = "_hyper")]
pub use self::probe_server::ProbeServer;
