//! Clients of one connection each, which never retry, reconnect or hide how it ended.

mod frames;
mod http1;
mod http2;

use std::io;
use std::net::SocketAddr;

use hyper::HeaderMap;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub use self::frames::Frames;
pub use self::http1::Http1;
pub use self::http2::Http2;

/// A TCP, TLS or Unix stream.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for S {}

/// Connects with Nagle's algorithm off, so that what is written has been sent.
pub async fn tcp(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// One GET on a connection of its own.
pub async fn get(address: SocketAddr, path: &str) -> io::Result<Response> {
    Http1::connect(address).await?.get(path).await
}

#[derive(Debug, Default)]
pub struct Response {
    pub status: u16,
    /// With the trailers, if there are any.
    pub headers: HeaderMap,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
