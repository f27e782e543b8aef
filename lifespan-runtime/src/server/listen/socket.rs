//! An accepted connection, of either kind.

#[cfg(feature = "actix")]
use std::io;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};

/// Registers a socket with the runtime in which it is called.
#[cfg(feature = "actix")]
pub(crate) type Migrating = Box<dyn FnOnce() -> io::Result<Box<dyn Socket>> + Send>;

/// An accepted TCP or Unix connection, from [`ListenSocket::serve`](super::ListenSocket::serve).
pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {
    #[doc(hidden)]
    fn raw(&self) -> SockRef<'_>;

    /// Takes it out of this runtime, so that a thread with another runtime can serve it.
    #[doc(hidden)]
    #[cfg(feature = "actix")]
    fn migrate(self: Box<Self>) -> io::Result<Migrating>;
}

impl Socket for tokio::net::TcpStream {
    fn raw(&self) -> SockRef<'_> {
        self.into()
    }

    #[cfg(feature = "actix")]
    fn migrate(self: Box<Self>) -> io::Result<Migrating> {
        let socket = self.into_std()?;
        Ok(Box::new(|| Ok(Box::new(Self::from_std(socket)?))))
    }
}

#[cfg(unix)]
impl Socket for tokio::net::UnixStream {
    fn raw(&self) -> SockRef<'_> {
        self.into()
    }

    #[cfg(feature = "actix")]
    fn migrate(self: Box<Self>) -> io::Result<Migrating> {
        let socket = self.into_std()?;
        Ok(Box::new(|| Ok(Box::new(Self::from_std(socket)?))))
    }
}
