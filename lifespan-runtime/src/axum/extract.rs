//! Handles as axum extractors.
//!
//! Each is implemented for every lifetime. A handler that writes `Db<'_>` is generic over that
//! lifetime, and so cannot assume that the handle outlives the call.

use std::future::ready;

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;

use crate::per_request::RequestScope;
use crate::state::{Contains, Reason, RequestKey};
use crate::{Handle, Key, PerRequest, RouterState, Stop, Unavailable};

impl<S, K> FromRequestParts<S> for Handle<'_, K>
where
    S: RouterState<Root: Contains<K::State>>,
    K: Key,
{
    type Rejection = Unavailable;

    #[inline]
    fn from_request_parts(
        _: &mut Parts,
        state: &S,
    ) -> impl Future<Output = Result<Self, Unavailable>> {
        ready(state.link().project().handle())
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
        _: &mut Parts,
        state: &S,
    ) -> impl Future<Output = Result<Option<Self>, Unavailable>> {
        ready(Unavailable::allow_absent(state.link().project().handle()))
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
        let parts = &*parts;
        RequestScope::lend(parts.extensions.get(), state.link().project(), || parts.clone())
    }
}

impl<S: RouterState> FromRequestParts<S> for Stop {
    type Rejection = Unavailable;

    fn from_request_parts(
        _: &mut Parts,
        state: &S,
    ) -> impl Future<Output = Result<Self, Unavailable>> {
        let run = state.link().slot.run().ok_or(Unavailable(Reason::Stopped));
        ready(run.map(|run| Self::new(&run.requests.stop)))
    }
}

impl IntoResponse for Unavailable {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status()).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
        (status, self.to_string()).into_response()
    }
}
