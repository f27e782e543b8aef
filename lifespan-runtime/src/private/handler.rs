//! The checks that `#[lifespan::debug_handler]` makes, in a function that is never called.

use std::marker::PhantomData;
use std::ops::Deref;

use axum::extract::{FromRequest, FromRequestParts};
use axum::response::IntoResponse;

use crate::per_request::PerRequest;
use crate::state::{Contains, Handle, Key, Lifespan, Link, RequestKey, RouterState};
use crate::step::Table;

/// The router's state, as far as the handler's arguments reveal it.
pub struct State<S>(PhantomData<S>);

impl<S> State<S> {
    #[expect(clippy::new_without_default, reason = "only generated code makes one")]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    pub fn argument<T>(&self) -> Ours<S, T> {
        Ours(Foreign(PhantomData))
    }
}

/// An argument. Method lookup tries this type first, which fits only a field's extractor and can
/// say whose it is, and then its `Deref` target.
pub struct Ours<S, T>(Foreign<S, T>);
pub struct Foreign<S, T>(PhantomData<(S, T)>);

#[rustfmt::skip]
impl<S, T: OfLifespan> Ours<S, T> {
    pub fn leading(&self) where S: RouterState<Root: Contains<T::State>> {}

    pub fn last(&self) where S: RouterState<Root: Contains<T::State>> {}
}

#[rustfmt::skip]
impl<S, T> Foreign<S, T> {
    pub fn leading(&self) where T: Argument<S> {}

    pub fn last<M>(&self) where T: LastArgument<S, M> {}
}

impl<S, T> Deref for Ours<S, T> {
    type Target = Foreign<S, T>;

    fn deref(&self) -> &Foreign<S, T> {
        &self.0
    }
}

pub trait OfLifespan {
    type State;
}

impl<K: Key> OfLifespan for Handle<'_, K> {
    type State = K::State;
}

impl<K: Key> OfLifespan for Option<Handle<'_, K>> {
    type State = K::State;
}

impl<K: RequestKey> OfLifespan for PerRequest<'_, K> {
    type State = K::State;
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

#[diagnostic::do_not_recommend]
impl Lifespan for AnyState {
    const FIELDS: usize = 0;
    const SCOPES: usize = 1;

    fn table() -> Table {
        unreachable!("it has no builder")
    }
}

#[diagnostic::do_not_recommend]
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
