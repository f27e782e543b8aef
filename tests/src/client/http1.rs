//! HTTP/1 by hand, so that a test can stop in the middle of a message.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use hyper::header::HeaderName;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{Response, Stream, tcp};
use crate::soon;

pub struct Http1(BufReader<Box<dyn Stream>>);

impl Http1 {
    pub async fn connect(address: SocketAddr) -> io::Result<Self> {
        tcp(address).await.map(Self::over)
    }

    pub fn over(stream: impl Stream) -> Self {
        Self(BufReader::new(Box::new(stream)))
    }

    pub async fn get(&mut self, path: &str) -> io::Result<Response> {
        self.send_get(path).await?;
        self.response().await
    }

    pub async fn post(&mut self, path: &str, kind: &str, body: &str) -> io::Result<Response> {
        let headers = format!("content-type: {kind}\r\ncontent-length: {}", body.len());
        self.send(format!("POST {path} HTTP/1.1\r\nhost: test\r\n{headers}\r\n\r\n{body}")).await?;
        self.response().await
    }

    pub async fn send_get(&mut self, path: &str) -> io::Result<()> {
        self.send(format!("GET {path} HTTP/1.1\r\nhost: test\r\n\r\n")).await
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.write_all(bytes.as_ref()).await?;
        self.0.flush().await
    }

    /// A whole response. One that is cut short is an error.
    pub async fn response(&mut self) -> io::Result<Response> {
        let mut response = self.head().await?;
        let mut body = Vec::new();
        if let Some(length) = response.header("content-length") {
            body = self.bytes(length.parse().map_err(io::Error::other)?).await?;
        } else if response.header("transfer-encoding") == Some("chunked") {
            while let Some(chunk) = self.chunk().await? {
                body.extend(chunk);
            }
        }
        response.body = String::from_utf8_lossy(&body).into_owned();
        Ok(response)
    }

    /// A response without its body, which is left to be read.
    pub async fn head(&mut self) -> io::Result<Response> {
        let line = self.line().await?;
        let status = line.split(' ').nth(1).and_then(|status| status.parse().ok());
        let status = status.ok_or_else(|| io::Error::other(format!("not HTTP: {line:?}")))?;
        let mut response = Response { status, ..Response::default() };
        while let Some((name, value)) = self.line().await?.split_once(':') {
            response
                .headers
                .append(name.parse::<HeaderName>().unwrap(), value.trim().parse().unwrap());
        }
        Ok(response)
    }

    /// The next piece of a chunked body, or `None` at its proper end.
    pub async fn chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        let length = usize::from_str_radix(&self.line().await?, 16).map_err(io::Error::other)?;
        let chunk = self.bytes(length).await?;
        self.line().await?;
        Ok((length > 0).then_some(chunk))
    }

    /// Waits until the server closes or resets the connection, and gives what it sent first.
    pub async fn closed(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        let _ = soon("the connection to close", self.0.read_to_end(&mut rest)).await;
        rest
    }

    /// The next `length` bytes, whatever they are.
    pub async fn bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        soon("a body", self.0.read_exact(&mut bytes)).await?;
        Ok(bytes)
    }

    /// The next line, without its end.
    pub async fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        soon("a response", self.0.read_line(&mut line)).await?;
        let line = line.strip_suffix('\n').ok_or(ErrorKind::UnexpectedEof)?;
        Ok(line.trim_end_matches('\r').to_owned())
    }
}
