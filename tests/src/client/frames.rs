//! HTTP/2 by hand, for a client that answers nothing unless the test does.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Stream;
use crate::soon;

pub struct Frames(Box<dyn Stream>);

impl Frames {
    pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

    pub const DATA: u8 = 0;
    pub const HEADERS: u8 = 1;
    pub const RST_STREAM: u8 = 3;
    pub const SETTINGS: u8 = 4;
    pub const PING: u8 = 6;
    pub const GOAWAY: u8 = 7;
    pub const WINDOW_UPDATE: u8 = 8;

    pub const ACK: u8 = 1;
    pub const END_STREAM: u8 = 1;
    pub const END_HEADERS: u8 = 4;

    /// The payload of a RST_STREAM from a client that has lost interest.
    pub const CANCEL: [u8; 4] = [0, 0, 0, 8];

    /// Sends the preface and the settings.
    pub async fn over(stream: impl Stream) -> io::Result<Self> {
        let mut frames = Self(Box::new(stream));
        frames.0.write_all(Self::PREFACE).await?;
        frames.send(Self::SETTINGS, 0, 0, &[]).await?;
        Ok(frames)
    }

    pub fn encode(kind: u8, flags: u8, stream: u32, body: &[u8]) -> Vec<u8> {
        let length = u32::try_from(body.len()).unwrap().to_be_bytes();
        [&length[1..], &[kind, flags], &stream.to_be_bytes(), body].concat()
    }

    pub async fn send(&mut self, kind: u8, flags: u8, stream: u32, body: &[u8]) -> io::Result<()> {
        self.write(&Self::encode(kind, flags, stream, body)).await
    }

    pub async fn write(&mut self, frames: &[u8]) -> io::Result<()> {
        self.0.write_all(frames).await?;
        self.0.flush().await
    }

    /// The payload of a HEADERS frame, in HPACK's plain literals.
    pub fn header_block(headers: &[(&str, &str)]) -> Vec<u8> {
        let literal = |text: &str| {
            let length = i8::try_from(text.len()).expect("a short text").cast_unsigned();
            [&[length], text.as_bytes()].concat()
        };
        headers
            .iter()
            .flat_map(|(name, value)| [vec![0], literal(name), literal(value)])
            .flatten()
            .collect()
    }

    /// The kind and the payload of the next frame, or `None` once the connection has ended.
    pub async fn next(&mut self) -> Option<(u8, Vec<u8>)> {
        let frame = async {
            let mut head = [0; 9];
            self.0.read_exact(&mut head).await.ok()?;
            let mut body = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
            self.0.read_exact(&mut body).await.ok()?;
            Some((head[3], body))
        };
        soon("a frame", frame).await
    }

    /// Skips to the next frame of this kind, and gives its payload.
    pub async fn next_of(&mut self, kind: u8) -> Option<Vec<u8>> {
        loop {
            let (next, body) = self.next().await?;
            if next == kind {
                return Some(body);
            }
        }
    }

    /// Waits until the server has ended the connection.
    pub async fn closed(&mut self) {
        while self.next().await.is_some() {}
    }
}
