//! Binding an address and accepting on it, whatever is then spoken.

mod accept;
mod address;
mod cap;
#[cfg(feature = "_hyper")]
mod foreign;
pub(crate) mod inherited;
mod peer;
mod seated;
mod settings;
mod socket;
#[cfg(unix)]
mod socket_file;
mod tcp;

pub use self::address::{Address, ListenSocket};
#[cfg(any(feature = "_hyper", feature = "actix"))]
pub(crate) use self::cap::{Idleness, Occupant};
#[cfg(feature = "_hyper")]
pub(crate) use self::foreign::ForeignListener;
pub use self::peer::Peer;
pub(crate) use self::settings::AcceptSettings;
#[cfg(any(feature = "_hyper", feature = "actix"))]
pub(crate) use self::settings::Keepalive;
#[cfg(feature = "actix")]
pub(crate) use self::socket::Migrating;
pub use self::socket::Socket;
#[cfg(any(feature = "_hyper", feature = "actix"))]
pub(crate) use self::socket::write_to;
