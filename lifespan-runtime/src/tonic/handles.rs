//! Reaching the state from a service's method.

use http::{Method, Uri, Version};
use tonic::metadata::MetadataMap;
use tonic::{Code, Extensions, Status};

use crate::per_request::PerRequest;
use crate::per_request::upload::ReadAhead;
use crate::per_request::{RequestHead, RequestScope};
use crate::state::{
    Contains, Extractor, Handle, Key, Lifespan, Link, Reason, Reject, RequestKey, Unavailable,
};

/// The call's URI, which a `tonic::Request` no longer has.
#[derive(Clone)]
pub(super) struct Target(pub(super) Uri);

/// Names a per-request field by its extractor.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the extractor of a `#[per_request]` field",
    note = "for any other field, call `link.field::<..>()`"
)]
pub trait RequestExtractor {
    /// The field's key.
    type Key: RequestKey;
}

impl<K: RequestKey> RequestExtractor for PerRequest<'_, K> {
    type Key = K;
}

impl<A: Lifespan> Link<A> {
    /// Like [`get`](Self::get), in the generation of this gRPC call. However often a call asks, and
    /// whatever is reloaded meanwhile, it sees the same values, and so do its per-request fields.
    ///
    /// ```
    /// # use lifespan::{Link, lifespan};
    /// # use tonic::{Request, Status};
    /// #[lifespan]
    /// struct App {
    ///     #[resource(acquire = 100, reload)]
    ///     limit: usize,
    /// }
    ///
    /// fn fits(link: Link<App>, request: &Request<String>) -> Result<bool, Status> {
    ///     assert_eq!(*link.get_for(request)?.limit(), *link.field_for::<app::Limit>(request)?);
    ///     Ok(request.get_ref().len() <= *link.get_for(request)?.limit())
    /// }
    /// # fn main() {}
    /// ```
    pub fn get_for(
        &self,
        request: &tonic::Request<impl Sized>,
    ) -> Result<Handle<'_, A>, Unavailable> {
        self.pinned(|| request.extensions().get().map(RequestScope::pin))
    }

    /// Like [`field`](Self::field), in the generation of this gRPC call; see
    /// [`get_for`](Self::get_for).
    pub fn field_for<E: Extractor>(
        &self,
        request: &tonic::Request<impl Sized>,
    ) -> Result<Handle<'_, E::Key>, Unavailable>
    where
        A: Contains<<E::Key as Key>::State>,
    {
        self.project().pinned(|| request.extensions().get().map(RequestScope::pin))
    }

    /// The value of a `#[per_request]` field for this gRPC call, named by its extractor.
    ///
    /// It is released when the method returns, and its `outcome` is a success only if that is `Ok`.
    /// The `request` that its `acquire` sees has whatever interceptors have added.
    ///
    /// ```
    /// use lifespan::{Link, lifespan};
    /// use tonic::{Request, Response, Status};
    ///
    /// #[lifespan]
    /// struct App {
    ///     #[per_request(acquire = Vec::new(), release = println!("{audit:?}: {outcome:?}"))]
    ///     audit: Vec<String>,
    /// }
    ///
    /// struct Notes(Link<App>);
    ///
    /// impl Notes {
    ///     async fn add(&self, request: Request<String>) -> Result<Response<()>, Status> {
    ///         let mut audit = self.0.per_request::<app::Audit>(&request).await?;
    ///         audit.push(request.into_inner());
    ///         Ok(Response::new(()))
    ///     }
    /// }
    /// # fn main() {}
    /// ```
    pub fn per_request<'a, E: RequestExtractor>(
        &'a self,
        request: &tonic::Request<impl Sized>,
    ) -> impl Future<Output = Result<PerRequest<'a, E::Key>, Unavailable>> + Send
    where
        A: Contains<<E::Key as RequestKey>::State>,
    {
        let (metadata, extensions) = (request.metadata(), request.extensions());
        // tonic has read a single message by now, and a stream must not be waited for.
        let upload = None::<ReadAhead<axum::body::Body>>;
        RequestScope::lend(extensions.get().cloned(), self.project(), upload, move || {
            head(metadata.clone().into_headers(), extensions.clone())
        })
    }
}

fn head(headers: http::HeaderMap, mut extensions: Extensions) -> RequestHead {
    let (mut head, ()) = http::Request::new(()).into_parts();
    (head.method, head.version) = (Method::POST, Version::HTTP_2);
    head.uri = extensions.remove().map(|Target(uri)| uri).unwrap_or_default();
    (head.headers, head.extensions) = (headers, extensions);
    head
}

/// UNAVAILABLE where HTTP has 503, and INTERNAL where it has 500, unless it is a [`Reject`].
impl From<Unavailable> for Status {
    fn from(unavailable: Unavailable) -> Self {
        if let Reason::Rejected(reject) = unavailable.0 {
            return reject.into();
        }
        let code = if unavailable.status() == 503 { Code::Unavailable } else { Code::Internal };
        Self::new(code, unavailable.to_string())
    }
}

/// The nearest code, which is never OK. The body is the message, and the headers are metadata.
impl From<Reject> for Status {
    fn from(reject: Reject) -> Self {
        let (mut head, body) = reject.to_http().into_parts();
        let code = match head.status.as_u16() {
            400 | 422 => Code::InvalidArgument,
            401 => Code::Unauthenticated,
            403 => Code::PermissionDenied,
            404 | 410 => Code::NotFound,
            408 | 504 => Code::DeadlineExceeded,
            409 => Code::Aborted,
            413 | 429 => Code::ResourceExhausted,
            501 => Code::Unimplemented,
            502 | 503 => Code::Unavailable,
            400..500 => Code::FailedPrecondition,
            500.. => Code::Internal,
            _ => Code::Unknown,
        };
        head.headers.remove(http::header::CONTENT_TYPE);
        let metadata = MetadataMap::from_headers(head.headers);
        Self::with_metadata(code, String::from_utf8_lossy(&body), metadata)
    }
}
