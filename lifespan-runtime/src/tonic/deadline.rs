//! Ends a call, with its response stream, when its `grpc-timeout` has passed.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::IntoResponse;
use futures_util::future::BoxFuture;
use http::{HeaderMap, StatusCode};
use http_body::{Frame, SizeHint};
use tokio::time::{Sleep, sleep, timeout};
use tonic::Status;

use crate::http::hyper::{EndBy, Response};

/// How long after its deadline a client may take to read the status. Then its stream is reset.
const GRACE: Duration = Duration::from_millis(500);

/// Up to eight digits and a unit. As in tonic, anything else counts as no deadline.
pub(super) fn asked_for(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("grpc-timeout")?.to_str().ok()?;
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    Some(unit * digits.parse().ok().filter(|_| digits.len() <= 8)?)
}

pub(super) fn within(
    limit: Option<Duration>,
    call: BoxFuture<'static, Response>,
) -> BoxFuture<'static, Response> {
    let Some(limit) = limit else { return call };
    let mut deadline = Box::pin(sleep(limit));
    Box::pin(async move {
        tokio::select! {
            biased;
            mut response = call => {
                response.extensions_mut().insert(EndBy(deadline.deadline() + GRACE));
                response.map(|body| Body::new(DeadlineBody { body, deadline }))
            }
            () = &mut deadline => exceeded().into_http(),
        }
    })
}

/// A client that does not speak gRPC would take a gRPC status for a success.
pub(super) fn for_plain_http(
    limit: Option<Duration>,
    request: BoxFuture<'static, Response>,
) -> BoxFuture<'static, Response> {
    let Some(limit) = limit else { return request };
    let late = |_| StatusCode::GATEWAY_TIMEOUT.into_response();
    Box::pin(async move { timeout(limit, request).await.unwrap_or_else(late) })
}

fn exceeded() -> Status {
    Status::deadline_exceeded("the deadline has passed")
}

struct DeadlineBody {
    body: Body,
    deadline: Pin<Box<Sleep>>,
}

impl http_body::Body for DeadlineBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        // A stream that is always ready must end too, but a call that is over keeps its own status.
        let more = match &frame {
            Poll::Pending => true,
            Poll::Ready(Some(Ok(frame))) => frame.is_data(),
            Poll::Ready(_) => false,
        };
        if !more || self.deadline.as_mut().poll(cx).is_pending() {
            return frame;
        }
        self.body = Body::empty();
        let mut trailers = HeaderMap::new();
        let added = exceeded().add_header(&mut trailers).map_err(axum::Error::new);
        Poll::Ready(Some(added.map(|()| Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
