//! Wraps a request's body: to fail it when its client stops short of the length that it declared,
//! and to let a per-request field wait for it.

use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use actix_http::error::PayloadError;
use actix_http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use actix_http::{HttpMessage, Method, Payload, Request};
use actix_web::dev::ServiceRequest;
use actix_web::web::Bytes;
use futures_util::{StreamExt, stream};

use super::respond::ConnectionState;
use crate::http::connection::UploadTimer;
use crate::per_request::upload::{Kind, SharedBody, Source, UPLOAD_TIMEOUT};

pub(super) fn bound(request: &mut Request, limit: Duration) {
    // After an upgrade the body is the socket.
    let head = request.head();
    if head.headers.get(CONTENT_LENGTH).is_none_or(|length| length == "0") || head.upgrade() {
        return;
    }
    let (mut payload, mut timer) = (request.take_payload(), UploadTimer::new(limit));
    let body = stream::poll_fn(move |cx| timer.bound(payload.poll_next_unpin(cx), cx));
    *request.payload() = Payload::Stream { payload: Box::pin(body) };
}

/// Leaves an `Unread<Payload>` in the extensions, if there may be a body to wait for.
pub(super) fn share(request: &mut ServiceRequest) {
    let head = request.head();
    let has_length = head.headers.contains_key(CONTENT_LENGTH);
    // On HTTP/2 every request has a payload, so only the method tells that it will be empty.
    let bodiless = !has_length && matches!(head.method, Method::GET | Method::HEAD);
    if bodiless || head.upgrade() || head.method == Method::CONNECT {
        return;
    }
    let media_type = head.headers.get(CONTENT_TYPE).map(|value| value.as_bytes());
    let kind = Kind::of(media_type, has_length);
    let payload = request.take_payload();
    if matches!(payload, Payload::None) {
        return;
    }
    let ours = request.conn_data::<ConnectionState>().map(|client| &client.activity);
    let timeout = ours.map_or(UPLOAD_TIMEOUT, |it| it.limits.upload(it.http2.get()));
    let body = SharedBody::new(payload, kind, timeout);
    request.extensions_mut().insert(body.unread());
    let payload = Box::pin(stream::poll_fn(move |cx| body.poll_piece(cx)));
    request.set_payload(Payload::Stream { payload });
}

impl Source for Payload {
    type Piece = Result<Bytes, PayloadError>;

    fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<Option<Self::Piece>> {
        self.poll_next_unpin(cx)
    }

    fn data(piece: &Self::Piece) -> Option<&[u8]> {
        piece.as_deref().ok()
    }

    fn piece(data: io::Result<Vec<u8>>) -> Self::Piece {
        Ok(data?.into())
    }
}
