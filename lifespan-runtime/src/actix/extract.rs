//! Handles as actix-web extractors.
//!
//! Each is implemented for every lifetime. A handler that writes `Db<'_>` is generic over that
//! lifetime, and so cannot assume that the handle outlives the call.

use std::any::{TypeId, type_name};
use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::{FromRequest, HttpMessage, HttpRequest, HttpResponse, ResponseError};
use futures_util::future::LocalBoxFuture;

use super::per_request;
use crate::base::Stop;
use crate::base::output::log_error;
use crate::per_request::PerRequest;
use crate::per_request::RequestScope;
use crate::per_request::upload::Unread;
use crate::plan::ScopeId;
use crate::state::{Handle, Key, Lifespan, Link, Reason, Reject, RequestKey, Slot, Unavailable};

/// App data that leads to the lifespan without naming its type, which actix-web's extractors are
/// not told.
pub(super) struct Root {
    slot: Slot,
    /// The structs that are mounted, at any depth. `None` once the lifespan has stopped.
    mounts: Option<Vec<(TypeId, ScopeId)>>,
}

impl Root {
    pub(super) fn new<A: Lifespan>(link: Link<A>) -> Self {
        let below = link.scope + 1..link.scope + A::SCOPES;
        let mounts = link.slot.access().map(|run| {
            below.map(|scope| (run.fields.plan.scopes[scope].type_id, scope)).collect::<Vec<_>>()
        });
        Self { slot: link.slot, mounts }
    }

    fn of(request: &HttpRequest) -> Result<&Self, Unavailable> {
        request
            .app_data()
            .ok_or_else(|| no_link("the app was not given to `lifespan::actix::attach`"))
    }

    fn mounted<A: Lifespan>(&self) -> Result<Link<A>, Unavailable> {
        let mounts = self.mounts.as_ref().ok_or(Unavailable(Reason::Stopped))?;
        let mut found = mounts.iter().filter(|(mounted, _)| *mounted == TypeId::of::<A>());
        let name = type_name::<A>();
        match (found.next(), found.next()) {
            (Some(&(_, scope)), None) => Ok(Link::new(self.slot, scope)),
            (None, _) => Err(no_link(&format!("`{name}` is neither served nor mounted"))),
            _ => Err(no_link(&format!(
                "`{name}` is mounted more than once; say which with `.app_data(link.mount::<..>())`"
            ))),
        }
    }
}

#[cold]
fn no_link(why: &str) -> Unavailable {
    log_error("an extractor has no link", why);
    Unavailable(Reason::NoLink)
}

/// The nearest link in the app's data comes first, so that a scope can choose among mounts.
#[inline]
fn with_link<A: Lifespan, T>(
    request: &HttpRequest,
    then: impl FnOnce(Link<A>) -> Result<T, Unavailable>,
) -> Result<T, Unavailable> {
    match request.app_data() {
        Some(link) => then(*link),
        None => then(Root::of(request)?.mounted()?),
    }
}

impl<A: Lifespan> FromRequest for Link<A> {
    type Error = Unavailable;
    type Future = Ready<Result<Self, Unavailable>>;

    #[inline]
    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(with_link(request, Ok))
    }
}

impl<K: Key> FromRequest for Handle<'_, K> {
    type Error = Unavailable;
    type Future = Ready<Result<Self, Unavailable>>;

    #[inline]
    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let extensions = K::REPLACEABLE.then(|| request.extensions());
        let pin = || extensions.as_ref()?.get().map(RequestScope::pin);
        ready(with_link(request, |link: Link<K::State>| link.pinned(pin)))
    }
}

impl<'a, K: RequestKey> FromRequest for PerRequest<'a, K> {
    type Error = Unavailable;
    type Future = LocalBoxFuture<'a, Result<Self, Unavailable>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let scope = request.extensions().get::<RequestScope>().cloned();
            // actix-web polls a handler's extractors together, so `Json` applies its own limit.
            let unread = request.extensions().get::<Unread<Payload>>().cloned();
            let upload = unread.and_then(|unread| unread.read_ahead(|| None));
            RequestScope::lend(scope, with_link(&request, Ok)?, upload, || {
                per_request::head(&request)
            })
            .await
        })
    }
}

impl FromRequest for Stop {
    type Error = Unavailable;
    type Future = Ready<Result<Self, Unavailable>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let run = Root::of(request)
            .and_then(|root| root.slot.access().ok_or(Unavailable(Reason::Stopped)));
        ready(run.map(|run| Self::new(&run.requests.stop)))
    }
}

impl ResponseError for Unavailable {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        response(self.to_http())
    }
}

impl ResponseError for Reject {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.code()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        response(self.to_http())
    }
}

/// actix-web is on version 0.2 of `http`.
fn response(from: http::Response<Vec<u8>>) -> HttpResponse {
    let (mut head, body) = from.into_parts();
    let status = StatusCode::from_u16(head.status.as_u16());
    let mut response = HttpResponse::build(status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR));
    for (name, value) in &head.headers {
        response.append_header((name.as_str(), value.as_bytes()));
    }
    if let Some(reject) = head.extensions.remove::<Reject>() {
        response.extensions_mut().insert(reject);
    }
    response.body(body)
}
