//! A connection from its accept to its end, whichever library speaks HTTP on it.

mod accept;
mod activity;
mod drive;
mod in_flight;
mod linger;
mod lost;
mod peer;
mod socket;
mod stall;
#[cfg(feature = "tls")]
pub(crate) mod tls;
mod unsent;

pub(crate) use self::accept::accept;
pub(crate) use self::activity::Activity;
pub(crate) use self::drive::{Graceful, IDLE_TIMEOUT, PING_AFTER, drive};
pub(crate) use self::in_flight::{InFlight, RequestLine};
#[cfg(feature = "actix")]
pub(crate) use self::lost::Lost;
pub use self::peer::Peer;
#[cfg(feature = "actix")]
pub(crate) use self::socket::Migrating;
pub(crate) use self::socket::{Socket, Watched};
pub(crate) use self::stall::{HTTP2_PIECE, UploadTimer};
#[cfg(feature = "tls")]
pub(crate) use self::tls::Transport;

/// What HTTP is spoken on.
#[cfg(not(feature = "tls"))]
pub(crate) type Transport = Watched;
