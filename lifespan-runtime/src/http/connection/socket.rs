//! Wraps a connection's socket, to record its traffic and to fail it at the stop after an upgrade.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::task::AtomicWaker;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::activity::Activity;
use super::linger::{self, Linger};
use crate::base::stall::Stall;
use crate::server::Socket;

/// A vectored write of no more bytes than this is copied into one piece. Linux takes about 0.2 µs
/// longer over `writev` than over `send`, which is far more than the copy takes.
const JOIN_UP_TO: usize = 1024;

/// A socket that records its reads and writes in the connection's `Activity`.
pub(crate) struct Watched {
    socket: Box<dyn Socket>,
    pub(crate) activity: Arc<Activity>,
    client_closed: bool,
    linger: Option<Linger>,
    write_stall: Stall,
    write_failed: bool,
}

impl Watched {
    pub(crate) fn new(socket: Box<dyn Socket>, activity: Arc<Activity>) -> Self {
        if let Some(seat) = socket.seat() {
            seat.occupy(Arc::<Activity>::downgrade(&activity));
        }
        Self {
            socket,
            activity,
            client_closed: false,
            linger: None,
            write_stall: Stall::default(),
            write_failed: false,
        }
    }

    /// An HTTP/2 client sends as it reads, and closes as soon as we do. An idle HTTP/1 client does
    /// neither, so it is waited for only if it has been seen to send.
    fn may_send_more(&mut self, cx: &mut Context<'_>) -> bool {
        if self.client_closed || self.activity.upgraded.get() {
            return false;
        }
        match linger::discard(&mut *self.socket, cx) {
            Poll::Ready(more) => more,
            Poll::Pending if self.activity.http2.get() => true,
            Poll::Pending => self.activity.is_leaving() && self.socket.has_unread_bytes(),
        }
    }

    /// Some bytes that were meant for the client have not been written.
    fn is_behind(&self) -> bool {
        self.write_failed || self.activity.write_blocked.get()
    }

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
        let written = ready!(self.write_stall.bound(self.activity.limits.download, written, cx))
            .inspect_err(|_| self.activity.stalled.set(true))?;
        self.write_failed |= written.is_err();
        Poll::Ready(written)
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
        let room = buf.remaining();
        let read = Pin::new(&mut *this.socket).poll_read(cx, buf);
        if read.is_ready() {
            this.client_closed = room > 0 && buf.remaining() == room;
            this.activity.count_read();
        } else if this.activity.closing.get() && this.socket.has_unread_bytes() {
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
        if bufs.iter().map(|buf| buf.len()).sum::<usize>() > JOIN_UP_TO {
            return self.get_mut().write(cx, |socket, cx| socket.poll_write_vectored(cx, bufs));
        }
        let (mut joined, mut length) = ([0; JOIN_UP_TO], 0);
        for buf in bufs {
            joined[length..][..buf.len()].copy_from_slice(buf);
            length += buf.len();
        }
        self.poll_write(cx, &joined[..length])
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.check_cut(&self.activity.writer, cx)?;
        // The layers above flush only once they have written all that they hold.
        if !self.is_behind() {
            self.activity.unsent.clear();
        }
        Pin::new(&mut *self.get_mut().socket).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.linger.is_none() {
            ready!(this.write(cx, |socket, cx| socket.poll_shutdown(cx)))?;
            this.linger = this.may_send_more(cx).then(Linger::new);
        }
        match &mut this.linger {
            Some(linger) => linger.poll(&mut *this.socket, cx).map(Ok),
            None => Poll::Ready(Ok(())),
        }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        if let Some(cause) = self.activity.cause_of_loss().filter(|_| self.is_behind()) {
            self.activity.unsent.report(&self.activity.context, cause);
        }
        if self.activity.upgraded.get() {
            self.activity.socket_dropped.notify_one();
        }
    }
}

/// These never yield, so tokio does not hear of the bytes that the client writes.
#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::report::Reporter;
    use crate::server::ServerContext;

    fn with_unread(bytes: &[u8]) -> (Watched, UnixStream) {
        let (ours, mut client) = UnixStream::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        let ours = Box::new(tokio::net::UnixStream::from_std(ours).unwrap());
        client.write_all(bytes).unwrap();
        let reporter = Reporter::new("App", Vec::new(), Default::default(), Vec::new());
        let context = ServerContext::new(Arc::new(reporter), Default::default(), false, false);
        (Watched::new(ours, Activity::new(context, Default::default())), client)
    }

    #[tokio::test]
    async fn a_request_that_only_the_kernel_knows_of_keeps_a_closing_connection() {
        for (bytes, kept) in [("", false), ("GET /", true)] {
            let (mut socket, _client) = with_unread(bytes.as_bytes());
            socket.activity.count_request();
            socket.activity.closing.set(true);
            assert!(socket.read_u8().now_or_never().is_none());
            assert_eq!(socket.activity.expects_head(), kept);
        }
    }

    #[tokio::test]
    async fn bytes_that_only_the_kernel_knows_of_make_the_close_linger() {
        for (bytes, lingers) in [("", false), ("GET /", true)] {
            let (mut socket, _client) = with_unread(bytes.as_bytes());
            socket.activity.draining.set(true);
            assert_eq!(socket.shutdown().now_or_never().is_none(), lingers);
        }
    }
}
