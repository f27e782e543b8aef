//! Reads a request's body before its first per-request acquire, and keeps it for the handler.
//!
//! Extractors run before the body is read. Without this, a handler that takes a transaction and
//! `Json` would hold a connection for as long as its client takes to send.

use std::future::{pending, poll_fn};
use std::io;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use tokio::sync::{OnceCell, OwnedSemaphorePermit};
use tokio::time::sleep;

use crate::base::stall::Stall;
use crate::base::sync::Mutex;
use crate::state::Queue;

/// How much is kept, unless the route has a limit of its own. It is axum's and actix-web's default
/// limit for `Json`.
const USUAL_LIMIT: usize = 2 * 1024 * 1024;

/// A route that allows more than this probably streams its bodies, and gets [`USUAL_LIMIT`].
const LARGEST_LIMIT: usize = 16 * 1024 * 1024;

/// How long a [`Kind::Unknown`] body is waited for in any case.
const UNKNOWN_WAIT: Duration = Duration::from_secs(1);

/// The default of a server's `upload_timeout`, and the limit under a server that is not ours.
pub(crate) const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// Parts of the media types whose messages are meant to be handled as they come.
const STREAMS: &[&str] =
    &["application/grpc", "application/connect+", "ndjson", "jsonl", "json-seq", "event-stream"];

/// Parts of the media types that are of use only when whole.
const DOCUMENTS: &[&str] = &["json", "xml", "x-www-form-urlencoded", "multipart/form-data"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// Its client sends all of it without waiting for the response.
    Document,
    /// A slow upload, or a stream whose client waits for the response. Nothing tells which.
    Unknown,
    /// Its media type says that it is a stream. Any client can say that, to any handler.
    Stream,
}

impl Kind {
    pub(crate) fn of(content_type: Option<&[u8]>, has_length: bool) -> Self {
        if has_length {
            return Self::Document;
        }
        let media_type = content_type.and_then(|value| value.split(|&byte| byte == b';').next());
        let media_type = String::from_utf8_lossy(media_type.unwrap_or_default()).to_lowercase();
        let is_any = |parts: &[&str]| parts.iter().any(|part| media_type.contains(part));
        match (is_any(STREAMS), is_any(DOCUMENTS)) {
            (true, _) => Self::Stream,
            (_, true) => Self::Document,
            _ => Self::Unknown,
        }
    }
}

/// A framework's request body.
pub(crate) trait Source {
    /// Data, trailers or an error.
    type Piece;

    fn poll_piece(&mut self, cx: &mut Context<'_>) -> Poll<Option<Self::Piece>>;
    fn data(piece: &Self::Piece) -> Option<&[u8]>;
    fn piece(data: io::Result<Vec<u8>>) -> Self::Piece;
}

/// Takes the place of the request's body. It gives what was read ahead, and then the rest.
pub(crate) struct SharedBody<S: Source>(Arc<Shared<S>>);

/// Travels in the request's extensions. Weak, so that a body that the handler drops is gone.
pub(crate) struct Unread<S: Source> {
    shared: Weak<Shared<S>>,
    /// For a layer that shares the body anew.
    pub(crate) timeout: Duration,
}

/// A field's one turn to be acquired for a request whose body has not ended.
pub(super) struct Turn {
    _permit: OwnedSemaphorePermit,
    /// Keeps the body's pauses limited, or a silent client could have the turn for ever.
    _timed: Arc<()>,
}

/// An extractor's wait for the body.
pub(crate) struct ReadAhead<S: Source> {
    shared: Arc<Shared<S>>,
    limit: usize,
}

struct Shared<S: Source> {
    kind: Kind,
    /// A request waits once, however many fields it uses.
    waited: OnceCell<()>,
    buffer: Mutex<Buffer<S>>,
}

struct Buffer<S: Source> {
    /// Copied together, since many tiny pieces would take far more memory than their length.
    ahead: Vec<u8>,
    /// The trailers or the error that came after `ahead`.
    last: Option<S::Piece>,
    source: S,
    ended: bool,
    /// A pause of `timeout` fails the body, but only while an extractor's wait or a [`Turn`] keeps
    /// `timed` alive. After the response head, a stream may be quiet for as long as it likes.
    timed: Weak<()>,
    timeout: Duration,
    stall: Stall,
    // `source` remembers only the waker of its latest poll, so each side wakes the other.
    handler: Option<Waker>,
    extractor: Option<Waker>,
}

impl<S: Source> SharedBody<S> {
    pub(crate) fn new(source: S, kind: Kind, timeout: Duration) -> Self {
        let buffer = Buffer {
            ahead: Vec::new(),
            last: None,
            source,
            ended: false,
            timed: Weak::new(),
            timeout,
            stall: Stall::default(),
            handler: None,
            extractor: None,
        };
        Self(Arc::new(Shared { kind, waited: OnceCell::new(), buffer: Mutex::new(buffer) }))
    }

    pub(crate) fn unread(&self) -> Unread<S> {
        Unread { shared: Arc::downgrade(&self.0), timeout: self.0.buffer.lock().timeout }
    }

    pub(crate) fn poll_piece(&self, cx: &mut Context<'_>) -> Poll<Option<S::Piece>> {
        let mut buffer = self.0.buffer.lock();
        if !buffer.ahead.is_empty() {
            return Poll::Ready(Some(S::piece(Ok(std::mem::take(&mut buffer.ahead)))));
        }
        if buffer.ended {
            return Poll::Ready(buffer.last.take());
        }
        let piece = buffer.poll_source(cx);
        buffer.handler = piece.is_pending().then(|| cx.waker().clone());
        if piece.is_ready() {
            wake(&mut buffer.extractor);
        }
        piece
    }

    /// Shows `look` the source unless it has ended, and the length of what is kept, if anything is.
    pub(crate) fn inspect<T>(&self, look: impl FnOnce(Option<&S>, Option<usize>) -> T) -> T {
        let buffer = self.0.buffer.lock();
        let keeps_any = !buffer.ahead.is_empty() || buffer.last.is_some();
        look((!buffer.ended).then_some(&buffer.source), keeps_any.then_some(buffer.ahead.len()))
    }
}

impl<S: Source> Drop for SharedBody<S> {
    fn drop(&mut self) {
        let mut buffer = self.0.buffer.lock();
        buffer.handler = None;
        wake(&mut buffer.extractor);
    }
}

impl<S: Source> Unread<S> {
    /// `None` if there is nothing to wait for. `route_limit` is the largest body that the route takes.
    pub(crate) fn read_ahead(
        &self,
        route_limit: impl FnOnce() -> Option<usize>,
    ) -> Option<ReadAhead<S>> {
        let shared = self.shared.upgrade().filter(|shared| !shared.waited.initialized())?;
        let limit = route_limit().filter(|&limit| limit <= LARGEST_LIMIT).unwrap_or(USUAL_LIMIT);
        Some(ReadAhead { shared, limit })
    }
}

impl<S: Source> Clone for Unread<S> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), timeout: self.timeout }
    }
}

impl<S: Source> ReadAhead<S> {
    /// Waits until the body has ended or passed the limit. A body that may be a stream also goes
    /// ahead when it has its turn, which this then gives.
    pub(super) async fn wait(self, queue: &Queue) -> Option<Turn> {
        let mut turn = None;
        let wait = async || {
            let timed = Arc::new(());
            self.shared.buffer.lock().timed = Arc::downgrade(&timed);
            tokio::select! {
                biased;
                () = poll_fn(|cx| self.shared.buffer.lock().poll_fill(self.limit, cx)) => {}
                permit = self.turn(queue) => {
                    turn = permit.map(|permit| Turn { _permit: permit, _timed: timed });
                }
            }
        };
        self.shared.waited.get_or_init(wait).await;
        turn
    }

    /// A stream in both directions passes the turn on at once, with its response head. A slow upload
    /// keeps it, and so the others hold nothing while they arrive.
    async fn turn(&self, queue: &Queue) -> Option<OwnedSemaphorePermit> {
        match self.shared.kind {
            Kind::Document => pending().await,
            Kind::Unknown => sleep(UNKNOWN_WAIT).await,
            // actix-web polls a handler's extractors together. Let the others begin.
            Kind::Stream => tokio::task::yield_now().await,
        }
        // If another extractor is reading the body, no response can come before its end.
        if self.shared.buffer.lock().handler.is_some() {
            return pending().await;
        }
        queue.unfinished_body.clone().acquire_owned().await.ok()
    }
}

impl<S: Source> Drop for ReadAhead<S> {
    fn drop(&mut self) {
        wake(&mut self.shared.buffer.lock().handler);
    }
}

impl<S: Source> Buffer<S> {
    fn poll_source(&mut self, cx: &mut Context<'_>) -> Poll<Option<S::Piece>> {
        let piece = self.source.poll_piece(cx);
        let piece = if self.timed.strong_count() > 0 {
            ready!(self.stall.bound(self.timeout, piece, cx))
                .unwrap_or_else(|stalled| Some(S::piece(Err(stalled))))
        } else {
            self.stall = Stall::default();
            ready!(piece)
        };
        self.ended = piece.as_ref().is_none_or(|piece| S::data(piece).is_none());
        Poll::Ready(piece)
    }

    /// Goes past `limit`, so that a handler with that limit refuses the body without a further wait.
    fn poll_fill(&mut self, limit: usize, cx: &mut Context<'_>) -> Poll<()> {
        while !self.ended && self.ahead.len() <= limit {
            let Poll::Ready(piece) = self.poll_source(cx) else {
                self.extractor = Some(cx.waker().clone());
                return Poll::Pending;
            };
            match piece.as_ref().and_then(S::data) {
                Some(data) => self.ahead.extend_from_slice(data),
                None => self.last = piece,
            }
            wake(&mut self.handler);
        }
        Poll::Ready(())
    }
}

fn wake(waker: &mut Option<Waker>) {
    waker.take().into_iter().for_each(Waker::wake);
}
