//! Binding an address and accepting on it, whatever is then spoken.

mod accept;
mod address;
pub(crate) mod inherited;
mod peer;
mod socket;
#[cfg(unix)]
mod socket_file;

pub use self::address::{Address, ListenSocket};
pub use self::peer::Peer;
#[cfg(feature = "actix")]
pub(crate) use self::socket::Migrating;
pub use self::socket::Socket;
