//! A response's body on its way to the client: whether all of it gets there, and how soon.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use actix_http::body::{BodySize, BoxBody, MessageBody};
use actix_http::{Method, Uri};
use actix_web::web::Bytes;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{Instant, sleep_until};

use crate::http::connection::{self, HTTP2_PIECE};
use crate::server::{Occupant, WorkGuard};

pub(super) type InFlight = connection::InFlight<(Method, Uri)>;

type Error = <BoxBody as MessageBody>::Error;
type Next = Poll<Option<Result<Bytes, Error>>>;

/// actix-http runs each HTTP/2 stream as a detached task. This makes the stop wait for that task,
/// and the task end with a reset or with its connection.
pub(super) struct StreamTask {
    /// Resolves when the client resets the stream, or the connection ends.
    pub(super) gone: LocalBoxFuture<'static, ()>,
    pub(super) _tracked: WorkGuard,
}

pub(super) enum Download {
    Http1(TrackedBody),
    /// actix-http does not poll a body while the client has no room for more. So a task watches,
    /// and takes the body away if the client stalls.
    Http2 {
        size: BodySize,
        sending: Rc<RefCell<Option<Http2Download>>>,
        watcher: JoinHandle<()>,
    },
}

pub(super) struct TrackedBody {
    body: BoxBody,
    in_flight: InFlight,
}

/// Fields drop in order. The body comes before `stream`, whose `WorkGuard` lets the stop go on.
pub(super) struct Http2Download {
    tracked: TrackedBody,
    /// What is left of a chunk that is handed over in pieces.
    rest: Bytes,
    /// When the client counts as stalled, unless actix-http has asked for more by then.
    stalls_at: Option<Instant>,
    stream: StreamTask,
}

impl Download {
    pub(super) fn new(body: BoxBody, in_flight: InFlight, stream: Option<StreamTask>) -> Self {
        let tracked = TrackedBody { body, in_flight };
        let Some(stream) = stream else { return Self::Http1(tracked) };
        let (size, limit) = (tracked.body.size(), tracked.in_flight.activity().limits.download);
        let sending = Http2Download { tracked, rest: Bytes::new(), stalls_at: None, stream };
        let sending = Rc::new(RefCell::new(Some(sending)));
        Self::Http2 {
            size,
            watcher: spawn_local(end_if_stalled(Rc::downgrade(&sending), limit)),
            sending,
        }
    }
}

impl MessageBody for Download {
    type Error = Error;

    fn size(&self) -> BodySize {
        match self {
            Self::Http1(tracked) => tracked.body.size(),
            Self::Http2 { size, .. } => *size,
        }
    }

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Next {
        match self.get_mut() {
            Self::Http1(tracked) => tracked.poll_chunk(cx),
            Self::Http2 { sending, .. } => match &mut *sending.borrow_mut() {
                Some(sending) => sending.poll_piece(cx),
                None => Poll::Ready(Some(Err("the client stopped reading".into()))),
            },
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Self::Http2 { watcher, .. } = self {
            watcher.abort();
        }
    }
}

impl TrackedBody {
    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Next {
        let chunk = ready!(Pin::new(&mut self.body).poll_next(cx));
        if !matches!(chunk, Some(Ok(_))) {
            self.in_flight.answered.set(true);
        }
        Poll::Ready(chunk)
    }
}

impl Http2Download {
    fn poll_piece(&mut self, cx: &mut Context<'_>) -> Next {
        // The stream is over by now, so no client takes this for the body's proper end.
        if self.stream.gone.poll_unpin(cx).is_ready() {
            return Poll::Ready(None);
        }
        // A body that has nothing to send is not waiting for its client.
        self.stalls_at = None;
        while self.rest.is_empty() {
            match ready!(self.tracked.poll_chunk(cx)) {
                Some(Ok(chunk)) => self.rest = chunk,
                end => return Poll::Ready(end),
            }
        }
        self.stalls_at = Some(Instant::now() + self.tracked.in_flight.activity().limits.download);
        Poll::Ready(Some(Ok(self.rest.split_to(self.rest.len().min(HTTP2_PIECE)))))
    }
}

async fn end_if_stalled(sending: Weak<RefCell<Option<Http2Download>>>, limit: Duration) {
    while let Some(sending) = sending.upgrade() {
        let now = Instant::now();
        let stalls_at = sending.borrow().as_ref().and_then(|sending| sending.stalls_at);
        if let Some(stalled) =
            sending.borrow_mut().take_if(|_| stalls_at.is_some_and(|at| at <= now))
        {
            let in_flight = &stalled.tracked.in_flight;
            in_flight.stalled.set(true);
            // actix-http's task for the stream still waits, and ends only with the connection.
            in_flight.activity().stuck.set(true);
            return in_flight.activity().retire();
        }
        drop(sending);
        sleep_until(stalls_at.unwrap_or(now + limit)).await;
    }
}
