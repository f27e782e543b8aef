//! Limits the methods that run at once for one connection.

use std::collections::VecDeque;
use std::future::{pending, poll_fn, ready};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes};
use axum::response::IntoResponse;
use futures_util::FutureExt;
use http::StatusCode;
use http_body::{Body as _, Frame};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

use crate::base::sync::Mutex;
use crate::http::hyper::{Request, Respond, Response, is_grpc, upload};
use crate::server::RequestScope;

/// The bytes that the waiting calls of one connection may hold: four of tonic's largest messages.
const MOST_READ_AHEAD: usize = 16 << 20;

pub(super) fn limited(respond: Respond, most: usize, load_shed: bool) -> Respond {
    let turns = Arc::new(Semaphore::new(most.min(Semaphore::MAX_PERMITS)));
    let (respond, room) =
        (Arc::new(Mutex::new(respond)), Arc::new(Semaphore::new(MOST_READ_AHEAD)));
    Box::new(move |mut request| {
        let free = turns.clone().try_acquire_owned();
        if free.is_err() && load_shed {
            return ready(refusal(&request)).boxed();
        }
        let (respond, turns, room) = (respond.clone(), turns.clone(), room.clone());
        Box::pin(async move {
            let turn = match free {
                Ok(turn) => Some(turn),
                Err(_) => wait_for_a_turn(turns, &room, &mut request).await,
            };
            let Some(_turn) = turn else { return refusal(&request) };
            let call = respond.lock()(request);
            call.await
        })
    })
}

/// Reads the body ahead meanwhile. Gives `None` if there is no more `room` for it.
async fn wait_for_a_turn(
    turns: Arc<Semaphore>,
    room: &Semaphore,
    request: &mut Request,
) -> Option<OwnedSemaphorePermit> {
    let mut body = ReadAhead { frames: VecDeque::new(), rest: std::mem::take(request.body_mut()) };
    let turn = tokio::select! {
        biased;
        turn = turns.acquire_owned() => turn.expect("it is never closed"),
        () = body.fill(room) => return None,
    };
    *request.body_mut() = Body::new(body);
    // A per-request field would take the old body for one that a handler reads.
    if request.extensions().get::<RequestScope>().is_some() {
        upload::share(request, None);
    }
    Some(turn)
}

fn refusal(request: &Request) -> Response {
    match is_grpc(request.headers()) {
        true => Status::resource_exhausted("too many calls").into_http(),
        false => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}

/// The body of a call that waits for its turn. If it were left unread, it would fill the
/// connection's HTTP/2 window, and the calls that are running would never get their own bodies.
struct ReadAhead {
    frames: VecDeque<Result<Frame<Bytes>, axum::Error>>,
    rest: Body,
}

impl ReadAhead {
    /// Returns only if `room`, in bytes, runs out. It is cancel safe, and gives the room back then.
    async fn fill(&mut self, room: &Semaphore) {
        let mut taken = Vec::new();
        while let Some(frame) = poll_fn(|cx| Pin::new(&mut self.rest).poll_frame(cx)).await {
            let data = frame.as_ref().ok().and_then(Frame::data_ref);
            // A frame costs more than its bytes, or one-byte frames could take far more memory.
            let size = data.map_or(0, Bytes::len) + 128;
            let has_failed = frame.is_err();
            self.frames.push_back(frame);
            match room.try_acquire_many(size.try_into().unwrap_or(u32::MAX)) {
                Ok(_) if has_failed => break,
                Ok(bytes) => taken.push(bytes),
                Err(_) => return,
            }
        }
        self.rest = Body::empty();
        pending().await
    }
}

impl http_body::Body for ReadAhead {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        match self.frames.pop_front() {
            Some(frame) => Poll::Ready(Some(frame)),
            None => Pin::new(&mut self.rest).poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.frames.is_empty() && self.rest.is_end_stream()
    }
}
