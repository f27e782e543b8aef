//! Gives each request a scope for its per-request fields.

use actix_web::body::MessageBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use actix_web::error::InternalError;
use actix_web::http::Version;
use actix_web::http::header::HeaderMap;
use actix_web::{Error, HttpMessage, HttpRequest, HttpResponse};
use futures_util::{FutureExt, TryFutureExt};

use super::upload;
use crate::per_request::Outcome;
use crate::per_request::{RequestHead, RequestScope, ScopedResponse, describes_success};
use crate::state::Reject;

type Answered = Result<ServiceResponse, Error>;

pub(super) fn call<S, B>(
    mut request: ServiceRequest,
    service: &S,
) -> impl Future<Output = Answered> + use<S, B>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
    B: MessageBody + 'static,
{
    // Under a second `attach` the request keeps the outer scope, and this one stays empty.
    let scope = RequestScope::new();
    if !request.extensions().contains::<RequestScope>() {
        request.extensions_mut().insert(scope.clone());
        upload::share(&mut request);
    }
    scope.around(call_boxing_body(request, service).map(AppResult)).map(|answer| answer.0)
}

pub(super) fn call_boxing_body<S, B>(
    request: ServiceRequest,
    service: &S,
) -> impl Future<Output = Answered> + use<S, B>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error>,
    B: MessageBody + 'static,
{
    service.call(request).map_ok(ServiceResponse::map_into_boxed_body)
}

struct AppResult(Answered);

impl ScopedResponse for AppResult {
    fn outcome(&self) -> Outcome {
        match &self.0 {
            Ok(response) => outcome(response.response()),
            // An error may override `error_response` and leave `status_code` at its default.
            Err(error) => outcome(&error.error_response()),
        }
    }

    fn into_failure(self) -> Self {
        Self(match self.0 {
            Ok(response) => {
                let failure = failure(response.headers());
                Ok(response.into_response(failure))
            }
            Err(error) => {
                let failure = failure(error.error_response().headers());
                Err(InternalError::from_response("", failure).into())
            }
        })
    }
}

fn outcome(response: &HttpResponse) -> Outcome {
    match response.extensions().contains::<Reject>() {
        true => Outcome::Rejected(response.status().as_u16()),
        false => Outcome::Status(response.status().as_u16()),
    }
}

fn failure(replaced: &HeaderMap) -> HttpResponse {
    let mut failure = HttpResponse::InternalServerError().finish();
    for (name, value) in replaced.iter().filter(|(name, _)| !describes_success(name.as_str())) {
        failure.headers_mut().append(name.clone(), value.clone());
    }
    failure
}

/// actix-web is on version 0.2 of `http`, and `request` has one type for every framework.
pub(super) fn head(request: &HttpRequest) -> RequestHead {
    let (mut head, ()) = http::Request::new(()).into_parts();
    head.method = request.method().as_str().parse().unwrap_or_default();
    head.uri = request.uri().to_string().parse().unwrap_or_default();
    head.version = match request.version() {
        Version::HTTP_10 => http::Version::HTTP_10,
        Version::HTTP_2 => http::Version::HTTP_2,
        _ => http::Version::HTTP_11,
    };
    for (name, value) in request.headers() {
        let name = http::HeaderName::from_bytes(name.as_ref());
        if let (Ok(name), Ok(value)) = (name, http::HeaderValue::from_bytes(value.as_ref())) {
            let _ = head.headers.try_append(name, value);
        }
    }
    head
}
