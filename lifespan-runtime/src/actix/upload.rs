//! Fails a request's body when its client stops short of the length that it declared.

use actix_http::error::PayloadError;
use actix_http::header::CONTENT_LENGTH;
use actix_http::{Payload, Request};
use futures_util::{StreamExt, stream};

use crate::server::connection::{Stall, UPLOAD_TIMEOUT};

pub(super) fn bound(request: &mut Request) {
    // After an upgrade the body is the socket.
    let head = request.head();
    if head.headers.get(CONTENT_LENGTH).is_none_or(|length| length == "0") || head.upgrade() {
        return;
    }
    let (mut payload, mut stall) = (request.take_payload(), Stall::default());
    let body = stream::poll_fn(move |cx| {
        let chunk = payload.poll_next_unpin(cx);
        let chunk = stall.bound(UPLOAD_TIMEOUT, chunk, cx);
        chunk.map(|chunk| chunk.unwrap_or_else(|stalled| Some(Err(PayloadError::Io(stalled)))))
    });
    *request.payload() = Payload::Stream { payload: Box::pin(body) };
}
