//! The checks that `#[lifespan::debug_handler]` makes, in a function that is never called.

use std::marker::PhantomData;
use std::ops::Deref;

use axum::extract::{FromRef, FromRequest, FromRequestParts};
use axum::response::IntoResponse;

use super::classify::falls_back;
use super::refs::HasRefs;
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

    /// Our own extractors are checked against `self`, and any other against `needed`.
    pub fn argument<T, N>(&self, _needed: &State<N>) -> Ours<S, N, T> {
        Ours(Foreign(PhantomData), PhantomData)
    }
}

/// The `T` of a `State<T>` argument, which is either the router's state or a part of it.
pub struct Named<T>(Part, PhantomData<T>);
pub struct Part;

impl<T> Named<T> {
    pub const TYPE: Self = Self(Part, PhantomData);
}

impl<T: RouterState> Named<T> {
    pub fn state(&self) -> State<T> {
        State::new()
    }
}

impl Part {
    pub fn state(&self) -> State<Link<AnyState>> {
        State::new()
    }
}

/// An argument. Method lookup tries this type first, which fits only a field's extractor and can
/// say whose it is, and then its `Deref` target.
pub struct Ours<S, N, T>(Foreign<N, T>, PhantomData<S>);
pub struct Foreign<S, T>(PhantomData<(S, T)>);

#[rustfmt::skip]
impl<S, N, T: OfLifespan> Ours<S, N, T> {
    pub fn leading(&self) where S: RouterState<Root: Contains<T::State>> {}

    pub fn last(&self) where S: RouterState<Root: Contains<T::State>> {}

    pub fn owner(&self) -> OwningStruct<T::State> { OwningStruct(PhantomData) }
}

#[rustfmt::skip]
impl<S, T> Foreign<S, T> {
    pub fn leading(&self) where T: Argument<S> {}

    pub fn last<M>(&self) where T: LastArgument<S, M> {}

    pub fn owner(&self) -> NoOwningStruct { NoOwningStruct }
}

/// The `#[lifespan]` struct to which the handler's first extractor of a field belongs.
pub struct OwningStruct<A>(PhantomData<A>);
pub struct NoOwningStruct;

impl<A> OwningStruct<A> {
    pub fn or<O>(self, _: O) -> Self {
        self
    }

    pub fn guess<N>(&self, _: &State<N>) -> Guess<N, A::Refs>
    where
        A: HasRefs,
    {
        Guess(Known, PhantomData)
    }

    pub fn needs<N>(&self, _: &State<N>) -> Needed<A, N> {
        Needed(NeededPart(PhantomData))
    }
}

impl NoOwningStruct {
    pub fn or<O>(self, other: O) -> O {
        other
    }

    pub fn guess<N>(&self, _: &State<N>) -> Guess<N, Link<AnyState>> {
        Guess(Known, PhantomData)
    }

    pub fn needs<N>(&self, _: &State<N>) -> Known {
        Known
    }
}

/// Method lookup tries `N = G` first, which decides a state that the argument has left open.
pub struct Guess<N, G>(Known, PhantomData<(N, G)>);
pub struct Known;

impl<G> Guess<G, G> {
    pub fn settle(&self) {}
}

impl Known {
    pub fn settle(&self) {}

    pub fn provided(&self) {}
}

/// The state `N` that an argument needs. Unless it leads to a lifespan, it is a part of `A`.
pub struct Needed<A, N>(NeededPart<A, N>);
pub struct NeededPart<A, N>(PhantomData<(A, N)>);

impl<A, N: RouterState> Needed<A, N> {
    pub fn provided(&self) {}
}

#[rustfmt::skip]
impl<A, N> NeededPart<A, N> {
    pub fn provided(&self) where A: Provides<N> {}
}

falls_back! {
    Named<T> to Part;
    Ours<S, N, T> to Foreign<N, T>;
    Guess<N, G> to Known;
    Needed<A, N> to NeededPart<A, N>;
}

#[diagnostic::on_unimplemented(
    message = "this needs a `{T}` from the router's state, but `{Self}` has no such field with \
               `from_ref`",
    label = "needs `{T}: FromRef<_>`",
    note = "add `from_ref` to the `#[input]` or `#[resource]` of that type, and give the router to \
            `Server::with_state`",
    note = "if the router has a state of your own, name it: `#[debug_handler(state = ..)]`"
)]
pub trait Provides<T> {}

#[diagnostic::do_not_recommend]
impl<A: HasRefs, T: FromRef<A::Refs>> Provides<T> for A {}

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

impl<K: RequestKey> OfLifespan for Option<PerRequest<'_, K>> {
    type State = K::State;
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
    note = "to get a field, take its extractor: `db: app_state::Db<'_>`",
    note = "for `State<T>` or a cookie jar, add `from_ref` to the field, and let the state be \
            `app_state::Refs`"
)]
pub trait Argument<S> {}

#[diagnostic::do_not_recommend]
impl<S, T: FromRequestParts<S> + Send> Argument<S> for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be extracted from a request",
    label = "not an extractor for this router's state",
    note = "to get a field, take its extractor: `db: app_state::Db<'_>`",
    note = "the `T` of `Json<T>`, `Query<T>` or `Path<T>` must implement `Deserialize`",
    note = "for `State<T>` or a cookie jar, add `from_ref` to the field, and let the state be \
            `app_state::Refs`"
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
