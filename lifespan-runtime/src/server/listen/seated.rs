//! A connection together with its place under the cap.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Socket;
use super::cap::Seat;

/// The socket is the first field, so that its descriptor is closed before the seat is free.
pub(super) struct Seated<S> {
    pub(super) socket: S,
    pub(super) seat: Seat,
}

impl Socket for Seated<Box<dyn Socket>> {
    fn has_unread_bytes(&self) -> bool {
        self.socket.has_unread_bytes()
    }

    fn seat(&self) -> Option<&Seat> {
        Some(&self.seat)
    }

    #[cfg(feature = "actix")]
    fn migrate(self: Box<Self>) -> io::Result<super::Migrating> {
        let (socket, seat) = (self.socket.migrate()?, self.seat);
        Ok(Box::new(|| Ok(Box::new(Self { socket: socket()?, seat }))))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Seated<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buf)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Seated<S> {
    super::socket::write_to!(socket);
}
