//! Fails a request's body when its client stops short of the length that it declared.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes};
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Incoming;

use crate::BoxError;
use crate::server::connection::UploadTimer;

pub(super) fn bounded(body: Incoming, http2: bool) -> Body {
    match body.size_hint().exact() {
        None | Some(0) => Body::new(body),
        Some(_) => Body::new(Upload { body, timer: UploadTimer::new(http2) }),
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
