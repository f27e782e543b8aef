//! A connection from its accept to its end, whichever library speaks HTTP on it.

mod activity;
mod drive;
mod in_flight;
pub(crate) mod limits;
mod linger;
mod opening;
mod socket;
mod stall;
#[cfg(feature = "tls")]
pub(crate) mod tls;
mod unsent;

pub(crate) use self::activity::Activity;
#[cfg(feature = "_hyper")]
pub(crate) use self::drive::outlived;
pub(crate) use self::drive::{Graceful, drive};
pub(crate) use self::in_flight::{InFlight, RequestLine};
pub(crate) use self::opening::Transport;
pub(crate) use self::socket::Watched;
pub(crate) use self::stall::{HTTP2_PIECE, UploadTimer};
