//! How the engine calls a user's expressions, without knowing their types.
#![allow(missing_docs, reason = "only generated code names these")]

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{Stream, StreamExt};
use tokio::sync::oneshot;

use super::{Cell, Cx, Deps, Retry, Value, caught, empty_cell, unbox};
use crate::base::Stop;
use crate::report::{BoxError, Problem};

/// What the macro emits for one struct.
pub type Table = crate::plan::Table<Steps>;

/// The code of one field.
#[derive(Clone, Copy)]
pub struct Steps {
    /// Makes a cell for its value.
    pub cell: fn() -> Arc<dyn Cell>,
    /// For a `shared` per-request field: makes the cell in which one request keeps its value.
    pub shared_cell: Option<fn() -> Arc<dyn Cell>>,
    /// For a struct itself: builds it from its fields' cells.
    pub assemble: Option<fn(&Deps) -> Value>,
    /// Gives [`Options`], if the field has any key that they hold.
    pub options: Option<Code>,
    /// `acquire`, `run`, `on_startup` or `with`.
    pub start: Option<Code>,
    /// The test kit's fault, which gets one attempt in place of `start` when the value is replaced.
    pub fault_in_reload: Option<Code>,
    /// Finds its own field in [`Deps`] after the mentions.
    pub check: Option<Code>,
    /// `release` or `on_shutdown`.
    pub release: Option<Release>,
    /// Gives whether a task's run is this replica's.
    pub claim: Option<Code>,
    /// `on_drain`.
    pub drain: Option<Code>,
    /// Evaluates `reload_on`, and gives the stream to [`Args::reload_on`].
    pub reload_on: Option<Code>,
    /// For plain data: whether an old and a new value, each alone in its [`Deps`], are equal.
    pub equal: Option<fn(&Deps, &Deps) -> bool>,
    /// Whether the field uses only parts of the mention at a position, and all of those are equal.
    pub same_parts: Option<fn(&Deps, &Deps, usize) -> bool>,
}

impl Steps {
    /// No code at all, for a field whose cell holds a `T`.
    pub fn new<T: Send + Sync + 'static>() -> Self {
        Self {
            cell: empty_cell::<T>,
            shared_cell: None,
            assemble: None,
            options: None,
            start: None,
            fault_in_reload: None,
            check: None,
            release: None,
            claim: None,
            drain: None,
            reload_on: None,
            equal: None,
            same_parts: None,
        }
    }
}

/// What an expression gives. `None` stands for `()`, and for an `Option` field that is absent.
pub type Output = Result<Option<Value>, BoxError>;

/// Any expression but a release.
#[derive(Clone, Copy)]
pub enum Code {
    Async(for<'f> fn(&'f Deps, Args<'f>) -> BoxFuture<'f, Output>),
    Blocking(fn(&Deps, Args<'static>) -> Output),
}

/// A release. The generated future binds the value before it moves [`Deps`] into a local, so
/// [`Deps`] is dropped first, and a `Drop` of the value that blocks holds up no other field. The
/// future ends in [`Args::finish`].
#[derive(Clone, Copy)]
pub enum Release {
    Async(fn(Deps, Args<'static>) -> BoxFuture<'static, ()>),
    /// The future reaches [`Args::finish`] in its first poll, which runs on a thread of its own.
    Blocking(fn(Deps, Args<'static>) -> BoxFuture<'static, ()>),
}

/// The values of `when`, the timeouts and the other settings, evaluated before the field starts.
#[derive(Clone, Default)]
pub struct Options {
    /// `when` was false.
    pub off: bool,
    /// `none` is [`Duration::MAX`].
    pub timeout: Option<Duration>,
    pub release_timeout: Option<Duration>,
    pub check_timeout: Option<Duration>,
    pub retry: Option<Retry>,
    pub every: Option<Duration>,
    pub reload_every: Option<Duration>,
    pub workers: Option<usize>,
    pub first_after: Option<Duration>,
    pub jitter: Option<Duration>,
    #[cfg(feature = "cron")]
    pub at: Option<Arc<lifespan_cron::Pattern>>,
    #[cfg(feature = "cron")]
    pub zone: Option<lifespan_cron::Zone>,
}

impl Options {
    pub(crate) fn is_periodic(&self) -> bool {
        #[cfg(feature = "cron")]
        if self.at.is_some() {
            return true;
        }
        self.every.is_some()
    }
}

/// What a builder supplies for one struct.
#[derive(Default)]
pub struct Given {
    /// Inputs and overrides by field index, a later entry replacing an earlier one. The value for
    /// a mount is the child's `Given`.
    pub values: Vec<(usize, Option<Value>)>,
    pub without_tasks: bool,
    /// A method that was called on a mounted child's builder, but belongs to the whole run.
    pub misplaced: Option<&'static str>,
}

/// Everything that an expression gets by value.
#[derive(Default)]
pub struct Args<'f> {
    pub(crate) own: Option<Value>,
    pub(crate) taken: std::vec::IntoIter<Option<Value>>,
    pub(crate) cx: Option<Cx<'f>>,
    pub(crate) stop: Option<Stop>,
    /// What a higher layer supplies: the way to `app`, the `request`, the `outcome`, or the
    /// task and the instant to claim.
    pub(crate) supplied: Option<Value>,
    pub(crate) finished: Option<oneshot::Sender<Result<(), Problem>>>,
}

const SUPPLIED: &str = "the engine supplies what the field's table asks for";

impl<'f> Args<'f> {
    pub(crate) fn with_cx<'g>(self, cx: Option<Cx<'g>>) -> Args<'g> {
        let Self { own, taken, cx: _, stop, supplied, finished } = self;
        Args { own, taken, cx, stop, supplied, finished }
    }

    /// The value that is being released.
    pub fn own<T: 'static>(&mut self) -> T {
        self.own_optional().expect(SUPPLIED)
    }

    pub fn own_optional<T: 'static>(&mut self) -> Option<T> {
        self.own.take().map(unbox)
    }

    /// The next field of `take = [..]`.
    pub fn taken<T: 'static>(&mut self) -> T {
        self.taken_optional().expect(SUPPLIED)
    }

    pub fn taken_optional<T: 'static>(&mut self) -> Option<T> {
        self.taken.next().expect(SUPPLIED).map(unbox)
    }

    pub fn cx(&mut self) -> Cx<'f> {
        self.cx.take().expect(SUPPLIED)
    }

    pub fn stop(&mut self) -> Stop {
        self.stop.take().expect(SUPPLIED)
    }

    pub(crate) fn supplied<T: 'static>(&mut self) -> T {
        unbox(self.supplied.take().expect(SUPPLIED))
    }

    /// Asks for a reload at each item of `stream`, until the field is released.
    pub fn reload_on(&mut self, stream: impl Stream + Send + 'f) {
        let (cx, trigger) = (self.cx(), self.supplied::<Arc<dyn Fn() + Send + Sync>>());
        cx.spawn(stream.map(move |_| trigger()).take_until(cx.stop()).collect::<()>());
    }

    /// Runs a release's expression, reports its result, and never returns. The caller's locals
    /// stay in its future, which the engine drops where a blocking `Drop` does no harm.
    pub async fn finish(self, release: impl Future<Output = Result<(), BoxError>>) {
        let result = caught(release).await;
        let _ = self.finished.expect(SUPPLIED).send(result);
        std::future::pending().await
    }
}
