//! A connection pool of sqlx, and a transaction for each request.
//!
//! TLS is a feature of sqlx, such as `tls-rustls`: switch it on in your own manifest.

mod pool;
mod transaction;

pub use self::pool::*;
pub use self::transaction::*;
