//! Demands on the user's types and expressions. They are traits so that we can word the errors.

use std::marker::PhantomData;
use std::ops::Deref;

use super::Fallible;
use crate::{Builder, Lifespan, Task};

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

/// The value that a `check` leaves after its `?`, such as a query's row count. It may be ignored,
/// unless it is a `bool`, a `Result` or a future.
///
/// Method lookup tries this type and then each `Deref` target, so the first impl that fits wins.
pub struct Checked<T>(Suspect<T>);
pub struct Suspect<T>(Pending<T>);
pub struct Pending<T>(Harmless, PhantomData<T>);
pub struct Harmless;

impl<T> Checked<T> {
    pub fn new(_: &T) -> Self {
        Self(Suspect(Pending(Harmless, PhantomData)))
    }
}

impl Checked<()> {
    pub fn may_be_ignored(&self) -> Fallible<()> {
        Ok(())
    }
}

impl Suspect<bool> {
    pub fn may_be_ignored(&self) -> Fallible<()>
    where
        for<'unmet> bool: Verdict,
    {
        Ok(())
    }
}

impl<T, E> Suspect<Result<T, E>> {
    pub fn may_be_ignored(&self) -> Fallible<()>
    where
        Result<T, E>: Verdict,
    {
        Ok(())
    }
}

impl<F: IntoFuture> Pending<F> {
    pub fn may_be_ignored(&self) -> Fallible<()>
    where
        F: Verdict,
    {
        Ok(())
    }
}

impl Harmless {
    pub fn may_be_ignored(&self) -> Fallible<()> {
        Ok(())
    }
}

impl<T> Deref for Checked<T> {
    type Target = Suspect<T>;

    fn deref(&self) -> &Suspect<T> {
        &self.0
    }
}

impl<T> Deref for Suspect<T> {
    type Target = Pending<T>;

    fn deref(&self) -> &Pending<T> {
        &self.0
    }
}

impl<T> Deref for Pending<T> {
    type Target = Harmless;

    fn deref(&self) -> &Harmless {
        &self.0
    }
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
    message = "`with` must give the builder of `{A}`, but this is `{Self}`",
    label = "not the builder of `{A}`",
    note = "write `with = {A}::builder(..)`; the parent starts and stops it"
)]
pub trait BuilderOf<A: Lifespan>: Into<Builder<A>> {}

#[diagnostic::do_not_recommend]
impl<A: Lifespan, B: Into<Builder<A>>> BuilderOf<A> for B {}

pub fn builder<A: Lifespan, B: BuilderOf<A>>(builder: B) -> Builder<A> {
    builder.into()
}
