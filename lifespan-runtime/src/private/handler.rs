//! The checks that `#[lifespan::debug_handler]` makes, in a function that is never called.

use std::marker::PhantomData;
use std::ops::Deref;

use axum::extract::{FromRequest, FromRequestParts};
use axum::response::IntoResponse;

use crate::plan::Table;
use crate::state::Contains;
use crate::{Lifespan, Link};

/// The router's state, as far as the handler's arguments reveal it.
pub struct State<S>(PhantomData<S>);

impl<S> State<S> {
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    pub fn argument<T: Argument<S>>(&self) {}

    pub fn last_argument<T: LastArgument<S, M>, M>(&self) {}
}

/// Method lookup tries this first, which decides a state that is still unknown.
impl State<Link<AnyState>> {
    pub fn settle(&self) {}
}

pub struct Known;

impl Known {
    pub fn settle(&self) {}
}

impl<S> Deref for State<S> {
    type Target = Known;

    fn deref(&self) -> &Known {
        &Known
    }
}

/// Stands for a lifespan to which every extractor belongs.
pub enum AnyState {}

impl Lifespan for AnyState {
    const FIELDS: usize = 0;
    const SCOPES: usize = 1;

    fn table() -> Table {
        unreachable!("it has no builder")
    }
}

impl<A> Contains<A> for AnyState {
    const SCOPE: usize = 0;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be extracted here",
    label = "not an extractor of the request's head",
    note = "an extractor that reads the body, such as `Json` or `String`, must come last",
    note = "to get a field, take its extractor: `db: app_state::Db<'_>`"
)]
pub trait Argument<S> {}

#[diagnostic::do_not_recommend]
impl<S, T: FromRequestParts<S> + Send> Argument<S> for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be extracted from a request",
    label = "not an extractor for this router's state",
    note = "to get a field, take its extractor: `db: app_state::Db<'_>`",
    note = "the `T` of `Json<T>`, `Query<T>` or `Path<T>` must implement `Deserialize`"
)]
pub trait LastArgument<S, M> {}

#[diagnostic::do_not_recommend]
impl<S, M, T: FromRequest<S, M> + Send> LastArgument<S, M> for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent as a response",
    label = "does not implement `IntoResponse`",
    note = "wrap data in `Json(..)`; in a `Result`, the error must implement `IntoResponse` too"
)]
pub trait Response {}

#[diagnostic::do_not_recommend]
impl<T: IntoResponse> Response for T {}

pub fn response<T: Response>() {}

pub fn future(_: impl Future + Send) {}
