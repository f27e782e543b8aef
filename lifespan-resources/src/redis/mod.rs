//! A Redis connection, and claims for scheduled tasks.

mod claims;
mod connection;

pub use self::claims::*;
pub use self::connection::*;
