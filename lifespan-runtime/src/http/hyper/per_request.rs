//! Gives each request a scope for its per-request fields.

use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{Extensions, HeaderValue, StatusCode};
use tower::{Layer, Service};

use super::{Request, upload};
use crate::per_request::Outcome;
use crate::per_request::{RequestScope, ScopedResponse, describes_success};
use crate::report::BoxError;
use crate::state::Reject;

const GRPC_STATUS: &str = "grpc-status";
const GRPC_INTERNAL: u16 = 13;

/// Empty, with room for seven. A new map has room for three, which axum's router fills, so the scope
/// would make it grow in every request. `Extensions` has no `with_capacity`, but a clone keeps it.
static ROOMY: LazyLock<Extensions> = LazyLock::new(|| {
    let mut extensions = Extensions::new();
    extensions.insert(0_u8);
    extensions.insert(0_u16);
    extensions.insert(0_u32);
    extensions.insert(0_u64);
    extensions.clear();
    extensions
});

/// Under a second layer the request keeps the outer scope, and `scope` stays empty. The body is
/// shared anew, so that it is read ahead through whatever has wrapped it since the first layer.
pub(super) fn enter(request: &mut Request, scope: &RequestScope, upload_timeout: Option<Duration>) {
    if request.extensions().get::<RequestScope>().is_none() {
        if request.extensions().is_empty() {
            *request.extensions_mut() = ROOMY.clone();
        }
        request.extensions_mut().insert(scope.clone());
    }
    upload::share(request, upload_timeout);
}

impl<B: Default> ScopedResponse for http::Response<B> {
    fn outcome(&self) -> Outcome {
        if self.extensions().get::<Reject>().is_some() {
            return Outcome::Rejected(self.status().as_u16());
        }
        if !is_grpc(self.headers()) || self.status() != StatusCode::OK {
            return Outcome::Status(self.status().as_u16());
        }
        let code = |code: &HeaderValue| code.to_str().ok()?.parse().ok();
        Outcome::Grpc(
            self.headers()
                .get(GRPC_STATUS)
                .map_or(0, |status| code(status).unwrap_or(GRPC_INTERNAL)),
        )
    }

    fn into_failure(self) -> Self {
        let mut failure = Self::default();
        for (name, value) in self.headers() {
            if !describes_success(name.as_str()) {
                failure.headers_mut().append(name, value.clone());
            }
        }
        if is_grpc(self.headers()) {
            failure.headers_mut().insert(CONTENT_TYPE, self.headers()[CONTENT_TYPE].clone());
            failure.headers_mut().insert(GRPC_STATUS, GRPC_INTERNAL.into());
        } else {
            *failure.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
        }
        failure
    }
}

pub(crate) fn is_grpc(headers: &http::HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

impl<R: ScopedResponse, E> ScopedResponse for Result<R, E> {
    fn outcome(&self) -> Outcome {
        self.as_ref().map_or(Outcome::Status(500), R::outcome)
    }

    fn into_failure(self) -> Self {
        self.map(R::into_failure)
    }
}

/// The layer that `#[per_request]` fields need. Every lifespan server installs it; add it yourself,
/// outside any middleware that extracts such a field, only if you bring your own server.
///
/// A request's body is read ahead from the innermost of these layers. Add one inside a layer that
/// wraps the body, such as tower-http's `RequestBodyTimeoutLayer`, for that to apply meanwhile.
///
/// The service inside it gets requests with axum's `Body`, whatever body the server gives.
///
/// ```
/// use axum::Router;
/// use lifespan::Link;
/// use lifespan::axum::PerRequestLayer;
/// # #[lifespan::lifespan] struct App {}
///
/// fn for_my_own_server(router: Router<Link<App>>, link: Link<App>) -> Router {
///     router.layer(PerRequestLayer).with_state(link)
/// }
/// # fn main() {}
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct PerRequestLayer;

impl<S> Layer<S> for PerRequestLayer {
    type Service = PerRequestService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        PerRequestService(inner)
    }
}

/// The service that [`PerRequestLayer`] makes.
#[derive(Clone, Debug)]
pub struct PerRequestService<S>(S);

impl<S, In, Out> Service<http::Request<In>> for PerRequestService<S>
where
    S: Service<
            Request,
            Response = http::Response<Out>,
            Error: Send + 'static,
            Future: Send + 'static,
        >,
    In: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    Out: Default + Send + 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: http::Request<In>) -> Self::Future {
        let mut request = request.map(Body::new);
        let scope = RequestScope::new();
        enter(&mut request, &scope, None);
        Box::pin(scope.around(self.0.call(request)))
    }
}
