//! A response's body on its way to the client: whether all of it gets there, and how soon.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes};
use http::header::CONTENT_LENGTH;
use http::uri::PathAndQuery;
use http::{Method, StatusCode};
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Buf;
use tokio::time::Instant;

use super::Response;
use super::stream_limit::{EndBy, reset_at};
use crate::http::connection::{self, HTTP2_PIECE, RequestLine};

pub(super) type InFlight = connection::InFlight<Line>;

/// Without the rest of the URI, since hyper moves it about with the response.
pub(super) struct Line {
    pub(super) method: Method,
    path: Option<PathAndQuery>,
}

impl Line {
    pub(super) fn of<B>(request: &http::Request<B>) -> Self {
        Self { method: request.method().clone(), path: request.uri().path_and_query().cloned() }
    }
}

impl RequestLine for Line {
    #[inline]
    fn method_and_path(&self) -> (&str, &str) {
        (self.method.as_str(), self.path.as_ref().map_or("", PathAndQuery::path))
    }

    #[inline]
    fn is_head(&self) -> bool {
        self.method == Method::HEAD
    }
}

type Next<T> = Poll<Option<Result<Frame<T>, axum::Error>>>;

pub(super) struct Download {
    body: Body,
    /// What is left of the `content-length`. At 0, hyper drops an HTTP/1 body without asking again.
    declared: Option<u64>,
    version: Version,
}

enum Version {
    Http1 { in_flight: InFlight, _limit: Option<ConnectionLimit> },
    Http2(Http2Download),
}

/// Closes an HTTP/1 connection at a response's [`EndBy`], unless it is dropped first.
struct ConnectionLimit;

impl ConnectionLimit {
    fn set(time: Instant) -> Self {
        reset_at(Some(time));
        Self
    }
}

impl Drop for ConnectionLimit {
    fn drop(&mut self) {
        reset_at(None);
    }
}

struct Http2Download {
    in_flight: Arc<InFlight>,
    /// What is left of a chunk that is handed over in pieces.
    rest: Bytes,
    /// When the client counts as stalled, unless hyper has asked for more by then.
    stalls_at: Option<Instant>,
    end_by: Option<Instant>,
}

impl Download {
    #[inline]
    pub(super) fn track(mut response: Response, in_flight: InFlight) -> http::Response<Self> {
        let http2 = in_flight.activity().http2.get();
        let omits_body = in_flight.omits_body(response.status().as_u16());
        let no_content =
            matches!(response.status(), StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        // hyper leaves these bodies out on HTTP/1 only. On HTTP/2 they are a protocol error.
        if http2 && omits_body {
            let length = std::mem::take(response.body_mut()).size_hint().exact();
            if let Some(length) = length.filter(|&length| length > 0 && !no_content) {
                response.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
            }
        }
        let declared = match response.body().size_hint().exact() {
            None => {
                response.headers().get(CONTENT_LENGTH).and_then(|n| n.to_str().ok()?.parse().ok())
            }
            exact => exact,
        };
        let empty = response.body().is_end_stream() || declared == Some(0);
        in_flight.answered.set(omits_body || empty);

        let end_by = response.extensions().get().map(|EndBy(time)| *time);
        let version = if http2 {
            let in_flight = in_flight.share();
            Version::Http2(Http2Download { in_flight, rest: Bytes::new(), stalls_at: None, end_by })
        } else {
            Version::Http1 { in_flight, _limit: end_by.map(ConnectionLimit::set) }
        };
        response.map(|body| Self { body, declared, version })
    }

    fn in_flight(&self) -> &InFlight {
        match &self.version {
            Version::Http1 { in_flight, .. } => in_flight,
            Version::Http2(stream) => &stream.in_flight,
        }
    }

    fn held_back(&self) -> u64 {
        match &self.version {
            Version::Http1 { .. } => 0,
            Version::Http2(stream) => stream.rest.len() as u64,
        }
    }
}

impl http_body::Body for Download {
    type Data = Piece;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Next<Piece> {
        let Self { body, declared, version } = &mut *self;
        let (frame, request) = match version {
            Version::Http1 { .. } => (ready!(Pin::new(body).poll_frame(cx)), None),
            Version::Http2(stream) => {
                (ready!(stream.poll_piece(body, cx)), Some(stream.in_flight.clone()))
            }
        };
        let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        if let Some((left, data)) = declared.as_mut().zip(data) {
            *left = left.saturating_sub(data.len() as u64);
        }
        let is_last = data.is_none() || self.declared == Some(0) || self.is_end_stream();
        self.in_flight().answered.set(is_last);
        Poll::Ready(frame.map(|frame| Ok(frame?.map_data(|bytes| Piece { bytes, request }))))
    }

    fn is_end_stream(&self) -> bool {
        self.held_back() == 0 && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        // hyper asks only before the first frame, when nothing is held back.
        if self.held_back() == 0 { self.body.size_hint() } else { SizeHint::new() }
    }
}

impl Http2Download {
    fn poll_piece(&mut self, body: &mut Body, cx: &mut Context<'_>) -> Next<Bytes> {
        let mut next = if self.rest.is_empty() {
            Pin::new(body).poll_frame(cx)
        } else {
            Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.rest)))))
        };
        if let Poll::Ready(Some(Ok(frame))) = &mut next
            && let Some(chunk) = frame.data_mut().filter(|chunk| chunk.len() > HTTP2_PIECE)
        {
            self.rest = chunk.split_off(HTTP2_PIECE);
        }
        // A body that has nothing to send is not waiting for its client.
        let limit = self.in_flight.activity().limits.download;
        self.stalls_at = next.is_ready().then(|| Instant::now() + limit);
        reset_at(self.stalls_at.into_iter().chain(self.end_by).min());
        next
    }
}

impl Drop for Http2Download {
    fn drop(&mut self) {
        self.in_flight.stalled.set(self.stalls_at.is_some_and(|time| time <= Instant::now()));
    }
}

/// Bytes that HTTP/2 keeps until the client has room for them, which may be after the body's drop.
pub(super) struct Piece {
    bytes: Bytes,
    request: Option<Arc<InFlight>>,
}

impl Buf for Piece {
    #[inline]
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}

impl Drop for Piece {
    #[inline]
    fn drop(&mut self) {
        if let Some(request) = self.request.as_ref().filter(|_| !self.bytes.is_empty()) {
            request.cut.set(true);
        }
    }
}
