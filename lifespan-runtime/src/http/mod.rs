//! What the servers of all HTTP frameworks share.

mod address;
pub(crate) mod connection;
#[cfg(feature = "_hyper")]
pub(crate) mod hyper;
#[cfg(feature = "_hyper")]
mod probe_server;
pub(crate) mod probes;
#[cfg(unix)]
mod socket_file;

pub use self::address::Address;
#[cfg(feature = "_hyper")]
pub use self::probe_server::ProbeServer;
