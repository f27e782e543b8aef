//! A connection's socket, which takes notes and can be cut after an upgrade.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::task::AtomicWaker;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::activity::Activity;

/// Registers a socket with the runtime in which it is called.
#[cfg(feature = "actix")]
pub(crate) type Migrating = Box<dyn FnOnce() -> io::Result<Box<dyn Socket>> + Send>;

pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {
    fn raw(&self) -> SockRef<'_>;

    /// Takes it from this runtime, for another.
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

pub(crate) struct Watched {
    pub(crate) socket: Box<dyn Socket>,
    pub(crate) activity: Arc<Activity>,
}

impl Watched {
    fn check_cut(&self, waiter: &AtomicWaker, cx: &Context<'_>) -> io::Result<()> {
        if self.activity.upgraded.get() {
            waiter.register(cx.waker());
            if self.activity.cut.get() {
                return Err(io::Error::new(
                    io::ErrorKind::ConnectionAborted,
                    "the server has stopped",
                ));
            }
        }
        Ok(())
    }

    fn write<T>(
        &mut self,
        cx: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut dyn Socket>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        self.check_cut(&self.activity.writer, cx)?;
        let written = write(Pin::new(&mut *self.socket), cx);
        self.activity.write_blocked.set(written.is_pending());
        written
    }
}

impl AsyncRead for Watched {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        this.check_cut(&this.activity.reader, cx)?;
        let read = Pin::new(&mut *this.socket).poll_read(cx, buf);
        let unread = || this.socket.raw().peek(&mut [MaybeUninit::uninit()]).is_ok();
        if read.is_ready() || (this.activity.closing.get() && unread()) {
            this.activity.count_read();
        }
        read
    }
}

impl AsyncWrite for Watched {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().write(cx, |socket, cx| socket.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().write(cx, |socket, cx| socket.poll_write_vectored(cx, bufs))
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().write(cx, |socket, cx| socket.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().write(cx, |socket, cx| socket.poll_shutdown(cx))
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        if self.activity.upgraded.get() {
            self.activity.socket_dropped.notify_one();
        }
    }
}
