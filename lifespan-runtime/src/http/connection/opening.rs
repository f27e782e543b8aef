//! Follows a connection's first bytes, above TLS. They tell its version of HTTP, and whether an
//! HTTP/2 client has begun a request or only keeps a channel ready.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::activity::Activity;
use super::limits::HttpVersion;
use crate::server::write_to;

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// A frame's head is three bytes of length, one of type, and five more.
const FRAME_HEAD: usize = 9;
const HEADERS_FRAME: u8 = 1;

/// What HTTP is spoken on. A read fails if the client speaks a version that is not served.
pub(crate) struct Transport {
    socket: Plaintext,
    /// `None` once the first request has begun.
    opening: Option<(Opening, Arc<Activity>)>,
}

#[cfg(feature = "tls")]
type Plaintext = super::tls::MaybeTls;
#[cfg(not(feature = "tls"))]
type Plaintext = super::Watched;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Opening {
    Preface { matched: usize },
    FrameHead { read: usize, length: usize },
    FrameBody { left: usize },
    Request(HttpVersion),
}

impl Opening {
    const NEXT_FRAME: Self = Self::FrameHead { read: 0, length: 0 };

    fn after(self, byte: u8) -> Self {
        match self {
            Self::Preface { matched } if byte != HTTP2_PREFACE[matched] => {
                Self::Request(HttpVersion::Http1)
            }
            Self::Preface { matched } if matched + 1 == HTTP2_PREFACE.len() => Self::NEXT_FRAME,
            Self::Preface { matched } => Self::Preface { matched: matched + 1 },
            Self::FrameHead { read: read @ 0..3, length } => {
                Self::FrameHead { read: read + 1, length: length << 8 | usize::from(byte) }
            }
            Self::FrameHead { read: 3, .. } if byte == HEADERS_FRAME => {
                Self::Request(HttpVersion::Http2)
            }
            Self::FrameHead { read, length } => {
                Self::FrameBody { left: FRAME_HEAD - read - 1 + length }
            }
            Self::FrameBody { left: 1 } => Self::NEXT_FRAME,
            Self::FrameBody { left } => Self::FrameBody { left: left - 1 },
            Self::Request(_) => self,
        }
    }

    fn version(self) -> Option<HttpVersion> {
        match self {
            Self::Preface { .. } => None,
            Self::FrameHead { .. } | Self::FrameBody { .. } => Some(HttpVersion::Http2),
            Self::Request(version) => Some(version),
        }
    }
}

impl Transport {
    pub(crate) fn new(socket: Plaintext, activity: Arc<Activity>) -> Self {
        Self { socket, opening: Some((Opening::Preface { matched: 0 }, activity)) }
    }

    #[cfg(feature = "actix")]
    pub(crate) fn below_tls(&mut self) -> &mut super::Watched {
        #[cfg(feature = "tls")]
        return match &mut self.socket {
            Plaintext::Left(socket) => socket,
            Plaintext::Right(tls) => tls.get_mut().0,
        };
        #[cfg(not(feature = "tls"))]
        &mut self.socket
    }

    fn follow(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some((opening, activity)) = &mut self.opening else { return Ok(()) };
        for &byte in bytes {
            *opening = opening.after(byte);
            match opening {
                Opening::FrameBody { .. } => activity.unused_channel.set(true),
                Opening::Request(_) => break,
                Opening::Preface { .. } | Opening::FrameHead { .. } => {}
            }
        }
        let Some(version) = opening.version() else { return Ok(()) };
        if activity.limits.only.is_some_and(|only| only != version) {
            return Err(io::Error::other("this version of HTTP is not served"));
        }
        activity.http2.set(version == HttpVersion::Http2);
        if let Opening::Request(_) = opening {
            activity.unused_channel.set(false);
            self.opening = None;
        }
        Ok(())
    }
}

impl AsyncRead for Transport {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(cx, buf))?;
        let followed = self.follow(&buf.filled()[before..]);
        Poll::Ready(followed.inspect_err(|_| buf.set_filled(before)))
    }
}

impl AsyncWrite for Transport {
    write_to!(socket);
}
