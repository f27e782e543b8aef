//! Fails a request's body when its client stops short of the length that it declared.

use actix_http::header::CONTENT_LENGTH;
use actix_http::{Payload, Request};
use futures_util::{StreamExt, stream};

use crate::server::connection::UploadTimer;

pub(super) fn bound(request: &mut Request, http2: bool) {
    // After an upgrade the body is the socket.
    let head = request.head();
    if head.headers.get(CONTENT_LENGTH).is_none_or(|length| length == "0") || head.upgrade() {
        return;
    }
    let (mut payload, mut timer) = (request.take_payload(), UploadTimer::new(http2));
    let body = stream::poll_fn(move |cx| timer.bound(payload.poll_next_unpin(cx), cx));
    *request.payload() = Payload::Stream { payload: Box::pin(body) };
}
