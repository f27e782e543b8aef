//! Demands on the user's types and expressions. They are traits so that we can word the errors.

use std::time::SystemTime;

use futures_util::Stream;
use futures_util::future::BoxFuture;

use super::Fallible;
use crate::builder::Builder;
use crate::state::Lifespan;
use crate::step::{Args, Claim, Task};

/// `!`, which stable Rust can name only as a return type. It is the type of `todo!()`.
type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

#[diagnostic::on_unimplemented(
    message = "this expression must give `()`, but it gives `{Self}`",
    label = "its value would be dropped unseen",
    note = "for a future, add `.await`; for a `Result`, add `?`",
    note = "to ignore any other value, write `_ = ..`"
)]
pub trait Unit {
    fn done(&self) -> Fallible<()> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl Unit for () {}
#[diagnostic::do_not_recommend]
impl Unit for Never {}

#[diagnostic::on_unimplemented(
    message = "this `check` gives `{Self}`, which nothing would look at",
    label = "a check fails only through `?`",
    note = "for a future, add `.await`; for a `Result`, add `?`",
    note = "for a `bool`, write `healthy.then_some(()).ok_or(\"the reason\")?`"
)]
pub trait Verdict {
    fn passed(&self) -> Fallible<()> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl Verdict for () {}
#[diagnostic::do_not_recommend]
impl Verdict for Never {}

#[diagnostic::on_unimplemented(
    message = "`reload_on` must give a `Stream` that is `Send`, but this is `{Self}`",
    label = "not a stream whose items could each begin a reload",
    note = "for a future, add `.await`; for a `Result`, add `?`",
    note = "for a channel's receiver, use a wrapper from `tokio_stream::wrappers`"
)]
pub trait Triggers<'f> {
    fn watch(self, args: &mut Args<'f>) -> Fallible<()>;
}

#[diagnostic::do_not_recommend]
impl<'f, S: Stream + Send + 'f> Triggers<'f> for S {
    fn watch(self, args: &mut Args<'f>) -> Fallible<()> {
        args.reload_on(self);
        Ok(())
    }
}

/// Asks for the run that `args` names.
pub fn claim<'s>(store: &'s impl Claim, args: &mut Args<'_>) -> BoxFuture<'s, Fallible<bool>> {
    let (task, instant): (String, SystemTime) = args.supplied();
    Box::pin(async move { store.claim(&task, instant).await })
}

#[diagnostic::on_unimplemented(
    message = "a `#[task]` field has the type `lifespan::Task`, not `{Self}`",
    label = "write `Task` here",
    note = "a task gives no value; it can send its results through a channel in a field above it"
)]
pub trait IsTask {}

#[diagnostic::do_not_recommend]
impl IsTask for Task {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be mounted, because it is not a lifespan",
    label = "this type has no `#[lifespan]` attribute",
    note = "put `#[lifespan]` on it, or make the field a `#[resource(acquire = ..)]`"
)]
pub trait Mountable {}

#[diagnostic::do_not_recommend]
impl<A: Lifespan> Mountable for A {}

#[diagnostic::on_unimplemented(
    message = "`with` must give the builder of `{A}`, but this is `{Self}`",
    label = "not the builder of `{A}`",
    note = "write `with = {A}::builder(..)`; the parent starts and stops it"
)]
pub trait BuilderOf<A: Lifespan>: Into<Builder<A>> {}

#[diagnostic::do_not_recommend]
impl<A: Lifespan, B: Into<Builder<A>>> BuilderOf<A> for B {}

#[diagnostic::on_unimplemented(
    message = "a `#[per_request]` field has no accessor: its value exists only during a request",
    label = "the state does not hold this field",
    note = "in a handler, take its extractor as an argument: `mut tx: app_state::Tx<'_>`",
    note = "anywhere else, make a value of your own from the fields that its `acquire` mentions"
)]
pub trait OutsideARequest {}

#[diagnostic::on_unimplemented(
    message = "`acquire` gives `{Self}`, but the field needs `{T}`",
    label = "add `?` after this",
    note = "an error then fails the step, and whatever is already up is released"
)]
pub trait Unwrapped<T> {}

#[diagnostic::on_unimplemented(
    message = "`from_ref` hands out clones, but `{Self}` is not `Clone`",
    label = "cannot be cloned",
    note = "derive `Clone`, or put the value in an `Arc`; or remove `from_ref`, and take the \
            field's extractor"
)]
pub trait Cloneable {}

#[diagnostic::do_not_recommend]
impl<T: Clone> Cloneable for T {}
