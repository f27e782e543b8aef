//! Handles as axum extractors.
//!
//! Each is implemented for every lifetime. A handler that writes `Db<'_>` is generic over that
//! lifetime, and so cannot assume that the handle outlives the call.

use std::future::ready;
use std::sync::Arc;

use axum::RequestExt;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequestParts, OptionalFromRequestParts, Request};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, stream};
use http::Extensions;
use http::request::Parts;

use crate::base::Stop;
use crate::per_request::PerRequest;
use crate::per_request::RequestScope;
use crate::per_request::upload::Unread;
use crate::report::BoxError;
use crate::state::{
    Contains, Handle, Key, Link, Pin, Reason, Reject, RequestKey, RouterState, Unavailable,
};

impl<S, K> FromRequestParts<S> for Handle<'_, K>
where
    S: RouterState<Root: Contains<K::State>>,
    K: Key,
{
    type Rejection = Unavailable;

    #[inline]
    fn from_request_parts(
        parts: &mut Parts,
        state: &S,
    ) -> impl Future<Output = Result<Self, Unavailable>> {
        ready(pinned(state.link().project(), &mut parts.extensions))
    }
}

impl<S, K> OptionalFromRequestParts<S> for Handle<'_, K>
where
    S: RouterState<Root: Contains<K::State>>,
    K: Key,
{
    type Rejection = Unavailable;

    #[inline]
    fn from_request_parts(
        parts: &mut Parts,
        state: &S,
    ) -> impl Future<Output = Result<Option<Self>, Unavailable>> {
        ready(Unavailable::allow_absent(pinned(state.link().project(), &mut parts.extensions)))
    }
}

impl<S, K> FromRequestParts<S> for PerRequest<'_, K>
where
    S: RouterState<Root: Contains<K::State>>,
    K: RequestKey,
{
    type Rejection = Unavailable;

    fn from_request_parts(
        parts: &mut Parts,
        state: &S,
    ) -> impl Future<Output = Result<Self, Unavailable>> {
        let unread = parts.extensions.get::<Unread<Body>>().cloned();
        let upload = unread.and_then(|it| it.read_ahead(|| body_limit(&mut parts.extensions)));
        let scope = parts.extensions.get().cloned();
        RequestScope::lend(scope, state.link().project(), upload, || parts.clone())
    }
}

impl<S, K> OptionalFromRequestParts<S> for PerRequest<'_, K>
where
    S: RouterState<Root: Contains<K::State>>,
    K: RequestKey,
{
    type Rejection = Unavailable;

    fn from_request_parts(
        parts: &mut Parts,
        state: &S,
    ) -> impl Future<Output = Result<Option<Self>, Unavailable>> {
        <Self as FromRequestParts<S>>::from_request_parts(parts, state)
            .map(Unavailable::allow_absent)
    }
}

#[inline]
fn pinned<'a, K: Key>(
    link: Link<K::State>,
    extensions: &mut Extensions,
) -> Result<Handle<'a, K>, Unavailable> {
    match K::REPLACEABLE.then(|| extensions.get::<RequestScope>()).flatten() {
        Some(scope) => link.pinned(|| Some(scope.pin())),
        // Behind a server that gives requests no scope, the pin lasts as long as the extensions.
        None => link.pinned(|| Some(extensions.get_or_insert_default::<Arc<Pin>>())),
    }
}

/// The route's `DefaultBodyLimit`. axum keeps the number private, but a body that it has limited
/// tells it as its largest size.
fn body_limit(extensions: &mut Extensions) -> Option<usize> {
    let mut probe = Request::new(Body::from_stream(stream::pending::<Result<Bytes, BoxError>>()));
    // Lent and taken back, since a clone would allocate for each extension.
    std::mem::swap(probe.extensions_mut(), extensions);
    let mut probe = probe.with_limited_body();
    std::mem::swap(probe.extensions_mut(), extensions);
    probe.body().size_hint().upper()?.try_into().ok()
}

impl<S: RouterState> FromRequestParts<S> for Stop {
    type Rejection = Unavailable;

    fn from_request_parts(
        _: &mut Parts,
        state: &S,
    ) -> impl Future<Output = Result<Self, Unavailable>> {
        let run = state.link().slot.access().ok_or(Unavailable(Reason::Stopped));
        ready(run.map(|run| Self::new(&run.requests.stop)))
    }
}

impl IntoResponse for Unavailable {
    fn into_response(self) -> Response {
        self.to_http().map(Body::from)
    }
}

impl IntoResponse for Reject {
    fn into_response(self) -> Response {
        self.to_http().map(Body::from)
    }
}
