//! A connection pool of sqlx, a transaction for each request, and claims for scheduled tasks.
//!
//! TLS is a feature of sqlx, such as `tls-rustls`: switch it on in your own manifest.

mod claims;
mod dialect;
mod pool;
mod transaction;

pub use self::claims::*;
pub use self::pool::*;
pub use self::transaction::*;
