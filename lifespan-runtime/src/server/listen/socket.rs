//! An accepted connection, of either kind.

#[cfg(feature = "actix")]
use std::io;
use std::mem::MaybeUninit;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};

use super::cap::Seat;

/// Registers a socket with the runtime in which it is called.
#[cfg(feature = "actix")]
pub(crate) type Migrating = Box<dyn FnOnce() -> io::Result<Box<dyn Socket>> + Send>;

/// An accepted TCP or Unix connection, from [`ListenSocket::serve`](super::ListenSocket::serve).
pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {
    /// Asks the kernel, since tokio may not have been told of bytes that have just arrived.
    #[doc(hidden)]
    fn has_unread_bytes(&self) -> bool {
        false
    }

    #[doc(hidden)]
    fn seat(&self) -> Option<&Seat> {
        None
    }

    /// Takes it out of this runtime, so that a thread with another runtime can serve it.
    #[doc(hidden)]
    #[cfg(feature = "actix")]
    fn migrate(self: Box<Self>) -> io::Result<Migrating> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

fn can_peek(socket: SockRef<'_>) -> bool {
    socket.peek(&mut [MaybeUninit::uninit()]).is_ok_and(|length| length > 0)
}

impl Socket for tokio::net::TcpStream {
    fn has_unread_bytes(&self) -> bool {
        can_peek(self.into())
    }

    #[cfg(feature = "actix")]
    fn migrate(self: Box<Self>) -> io::Result<Migrating> {
        let socket = self.into_std()?;
        Ok(Box::new(|| Ok(Box::new(Self::from_std(socket)?))))
    }
}

#[cfg(unix)]
impl Socket for tokio::net::UnixStream {
    fn has_unread_bytes(&self) -> bool {
        can_peek(self.into())
    }

    #[cfg(feature = "actix")]
    fn migrate(self: Box<Self>) -> io::Result<Migrating> {
        let socket = self.into_std()?;
        Ok(Box::new(|| Ok(Box::new(Self::from_std(socket)?))))
    }
}

/// The methods of an `AsyncWrite` that passes everything on to one of its fields.
macro_rules! write_to {
    ($field:ident) => {
        fn poll_write(
            mut self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            buf: &[u8],
        ) -> Poll<io::Result<usize>> {
            Pin::new(&mut self.$field).poll_write(cx, buf)
        }

        fn poll_write_vectored(
            mut self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            bufs: &[io::IoSlice<'_>],
        ) -> Poll<io::Result<usize>> {
            Pin::new(&mut self.$field).poll_write_vectored(cx, bufs)
        }

        fn is_write_vectored(&self) -> bool {
            self.$field.is_write_vectored()
        }

        fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            Pin::new(&mut self.$field).poll_flush(cx)
        }

        fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            Pin::new(&mut self.$field).poll_shutdown(cx)
        }
    };
}
pub(crate) use write_to;
