//! A well-behaved HTTP/2 client, with prior knowledge.

use std::io;
use std::net::SocketAddr;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::task::JoinHandle;

use super::{Response, Stream, tcp};
use crate::soon;

/// Dropping it drops the socket.
pub struct Http2 {
    sender: SendRequest<Full<Bytes>>,
    connection: JoinHandle<hyper::Result<()>>,
}

impl Http2 {
    pub async fn connect(address: SocketAddr) -> io::Result<Self> {
        Self::over(tcp(address).await?).await
    }

    pub async fn over(stream: impl Stream) -> io::Result<Self> {
        let handshake = handshake(TokioExecutor::new(), TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        Ok(Self { sender, connection: tokio::spawn(connection) })
    }

    pub fn get(&self, path: &str) -> impl Future<Output = io::Result<Response>> + use<> {
        self.send(Request::get(format!("http://test{path}")).body(Full::default()).unwrap())
    }

    /// The request is on its way before the future is polled. A body that is cut short is an error.
    pub fn send(
        &self,
        request: Request<Full<Bytes>>,
    ) -> impl Future<Output = io::Result<Response>> + use<> {
        let response = self.sender.clone().send_request(request);
        let whole = async move {
            let (mut head, body) = response.await?.into_parts();
            let body = body.collect().await?;
            head.headers.extend(body.trailers().cloned().unwrap_or_default());
            let body = String::from_utf8_lossy(&body.to_bytes()).into_owned();
            hyper::Result::Ok(Response {
                status: head.status.as_u16(),
                headers: head.headers,
                body,
            })
        };
        async { soon("a response", whole).await.map_err(io::Error::other) }
    }

    /// Waits until the server has ended the connection.
    pub async fn closed(&mut self) {
        let _ = soon("the connection to close", &mut self.connection).await;
    }
}

impl Drop for Http2 {
    fn drop(&mut self) {
        self.connection.abort();
    }
}
