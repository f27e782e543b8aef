//! How the engine calls a user's expressions, without knowing their types.
#![allow(missing_docs, reason = "only generated code names these")]

use std::any::Any;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use crate::error::Fault;
use crate::per_request::{Outcome, RequestHead};
use crate::state::{Deps, Origin};
use crate::{BoxError, Cx, Handle, Lifespan, Retry, Stop};

/// A field's value, or anything else that passes between generated code and the engine.
pub type Value = Box<dyn Any + Send>;

/// What an expression gives. `None` stands for `()`, and for an `Option` field that is absent.
pub type Output = Result<Option<Value>, BoxError>;

/// Any expression but a release.
#[derive(Clone, Copy)]
pub enum Code {
    Async(for<'f> fn(&'f Deps, Args<'f>) -> BoxFuture<'f, Output>),
    Blocking(fn(&Deps, Args<'static>) -> Output),
}

/// A release. It binds its own value before it moves [`Deps`] into a local, so that a drop which
/// blocks no longer holds other fields, and it ends in [`Args::finish`].
#[derive(Clone, Copy)]
pub enum Release {
    Async(fn(Deps, Args<'static>) -> BoxFuture<'static, ()>),
    /// It gets there in one poll, which is given a thread.
    Blocking(fn(Deps, Args<'static>) -> BoxFuture<'static, ()>),
}

/// The keys that are evaluated once, at the step's turn.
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
    pub workers: Option<usize>,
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
    pub(crate) app: Option<Origin>,
    pub(crate) request: Option<Box<RequestHead>>,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) finished: Option<oneshot::Sender<Result<(), Fault>>>,
}

const SUPPLIED: &str = "the engine supplies what the step's table entry asks for";

impl<'f> Args<'f> {
    pub(crate) fn with_cx<'g>(self, cx: Option<Cx<'g>>) -> Args<'g> {
        let Self { own, taken, cx: _, stop, app, request, outcome, finished } = self;
        Args { own, taken, cx, stop, app, request, outcome, finished }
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

    /// The borrow of `Deps` is the handle's scope.
    pub fn app<'d, A: Lifespan>(&mut self, _scope: &'d Deps) -> Handle<'d, A> {
        self.app.take().and_then(Handle::lease).expect(SUPPLIED)
    }

    pub fn request(&mut self) -> Box<RequestHead> {
        self.request.take().expect(SUPPLIED)
    }

    pub fn outcome(&mut self) -> Outcome {
        self.outcome.expect(SUPPLIED)
    }

    /// Runs a release's expression, reports its result, and never returns. The caller's locals
    /// stay in its future, which the engine drops where a blocking `Drop` does no harm.
    pub async fn finish(self, release: impl Future<Output = Result<(), BoxError>>) {
        let result = crate::call::caught(release).await;
        let _ = self.finished.expect(SUPPLIED).send(result);
        std::future::pending().await
    }
}

pub(crate) fn unbox<T: 'static>(value: Value) -> T {
    *value.downcast().expect("generated code agrees with itself on each field's type")
}
