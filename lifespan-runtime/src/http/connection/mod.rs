//! A connection from its accept to its end, whichever library speaks HTTP on it.

mod activity;
mod drive;
mod in_flight;
mod linger;
mod socket;
mod stall;
#[cfg(feature = "tls")]
pub(crate) mod tls;
mod unsent;

pub(crate) use self::activity::Activity;
pub(crate) use self::drive::{Graceful, IDLE_TIMEOUT, PING_AFTER, drive};
pub(crate) use self::in_flight::{InFlight, RequestLine};
pub(crate) use self::socket::Watched;
pub(crate) use self::stall::{HTTP2_PIECE, UploadTimer};
#[cfg(feature = "tls")]
pub(crate) use self::tls::Transport;

/// What HTTP is spoken on.
#[cfg(not(feature = "tls"))]
pub(crate) type Transport = Watched;
