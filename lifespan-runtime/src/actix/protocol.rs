//! Tells HTTP/2 from HTTP/1 by a connection's first bytes, and then reads them again.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use actix_http::Protocol;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::half_close::SharedTransport;
use super::respond::ConnectionState;
use crate::server::{Peer, write_to};

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2";

/// Enough for most first requests to take one read.
const FIRST_READ: usize = 1024;

pub(super) struct Sniffed {
    socket: SharedTransport,
    unread: Vec<u8>,
    /// actix-http takes a connection's data only from its socket.
    pub(super) data: (Peer, ConnectionState),
}

impl Sniffed {
    pub(super) async fn new(
        mut socket: SharedTransport,
        data: (Peer, ConnectionState),
    ) -> io::Result<(Self, Protocol)> {
        let mut unread = vec![0; FIRST_READ];
        let mut first = ReadBuf::new(&mut unread);
        while HTTP2_PREFACE.starts_with(first.filled()) && first.filled() != HTTP2_PREFACE {
            let before = first.filled().len();
            poll_fn(|cx| Pin::new(&mut socket).poll_read(cx, &mut first)).await?;
            if first.filled().len() == before {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let length = first.filled().len();
        unread.truncate(length);
        let http2 = cfg!(feature = "actix-http2") && unread.starts_with(HTTP2_PREFACE);
        Ok((Self { socket, unread, data }, if http2 { Protocol::Http2 } else { Protocol::Http1 }))
    }
}

impl AsyncRead for Sniffed {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            return Pin::new(&mut self.socket).poll_read(cx, buf);
        }
        let length = self.unread.len().min(buf.remaining());
        buf.put_slice(&self.unread[..length]);
        self.unread = self.unread[length..].to_vec();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Sniffed {
    write_to!(socket);
}
