//! Wraps a request's body: to fail it when its client stops short of the length that it declared,
//! and to let a per-request field wait for it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Incoming;

use super::Request;
use crate::http::connection::UploadTimer;
use crate::per_request::upload::{Kind, SharedBody, Source, UPLOAD_TIMEOUT, Unread};
use crate::report::BoxError;

pub(super) fn bounded(body: Incoming, limit: Duration) -> Body {
    match body.size_hint().exact() {
        None | Some(0) => Body::new(body),
        Some(_) => Body::new(Upload { body, timer: UploadTimer::new(limit) }),
    }
}

struct Upload {
    body: Incoming,
    timer: UploadTimer,
}

impl http_body::Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx).map_err(BoxError::from);
        self.timer.bound(frame, cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Leaves an `Unread<Body>` in the extensions, if there is a body to wait for. Without a `timeout`,
/// it keeps the one that the server gave.
pub(crate) fn share(request: &mut Request, timeout: Option<Duration>) {
    if request.body().is_end_stream() || request.method() == http::Method::CONNECT {
        return;
    }
    let media_type = request.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
    let kind = Kind::of(media_type, request.headers().contains_key(CONTENT_LENGTH));
    let earlier = || Some(request.extensions().get::<Unread<Body>>()?.timeout);
    let timeout = timeout.or_else(earlier).unwrap_or(UPLOAD_TIMEOUT);
    let body = SharedBody::new(std::mem::take(request.body_mut()), kind, timeout);
    request.extensions_mut().insert(body.unread());
    *request.body_mut() = Body::new(body);
}

impl Source for Body {
    type Piece = Result<Frame<Bytes>, axum::Error>;

    fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<Option<Self::Piece>> {
        Pin::new(self).poll_frame(cx)
    }

    fn data(piece: &Self::Piece) -> Option<&[u8]> {
        piece.as_ref().ok()?.data_ref().map(|data| &data[..])
    }

    fn piece(data: io::Result<Vec<u8>>) -> Self::Piece {
        data.map(|data| Frame::data(data.into())).map_err(axum::Error::new)
    }
}

impl http_body::Body for SharedBody<Body> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        self.poll_piece(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.inspect(|rest, ahead| ahead.is_none() && rest.is_none_or(Body::is_end_stream))
    }

    fn size_hint(&self) -> SizeHint {
        self.inspect(|rest, ahead| {
            let rest = rest.map_or(SizeHint::with_exact(0), Body::size_hint);
            let (ahead, mut hint) = (ahead.unwrap_or(0) as u64, SizeHint::new());
            hint.set_lower(rest.lower().saturating_add(ahead));
            if let Some(upper) = rest.upper() {
                hint.set_upper(upper.saturating_add(ahead));
            }
            hint
        })
    }
}
