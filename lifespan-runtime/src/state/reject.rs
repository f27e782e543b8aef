//! An error that is a response.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

/// An error that is a response: a status, and optionally headers and a body.
///
/// If the `acquire` of a `#[per_request]` field fails with one, its extractor answers with it, and
/// no error is logged. The request's other fields are released with
/// [`Outcome::Rejected`](crate::Outcome::Rejected), which is no success even for a redirect. It is
/// also found inside an `anyhow::Error`, or as any error's `source()`. A handler may return one too.
///
/// gRPC gets the nearest code, such as UNAUTHENTICATED for 401, with the body as its message and the
/// headers as metadata. A status outside 200 to 599, or an invalid header, is logged and answers 500.
///
/// ```
/// use axum::http::request::Parts;
/// use lifespan::{Reject, lifespan};
///
/// fn caller(request: &Parts) -> Result<String, Reject> {
///     let name = request.headers.get("x-caller").and_then(|name| name.to_str().ok());
///     name.map(str::to_owned).ok_or_else(|| Reject::status(401).body("say who you are"))
/// }
///
/// #[lifespan]
/// struct App {
///     #[per_request(acquire = self::caller(request)?, shared)]
///     caller: String,
/// }
///
/// async fn greet(caller: app::Caller<'_>) -> String {
///     format!("Hello, {}", *caller)
/// }
/// # fn main() {}
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "it does nothing until it is returned as an error"]
pub struct Reject(Answer);

/// The `source()` of a [`Reject`]. anyhow boxes an error in a wrapper that cannot be downcast, but
/// that wrapper still gives the error's source.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Answer(Arc<Parts>);

#[derive(Clone, PartialEq, Eq)]
struct Parts {
    status: u16,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

impl Reject {
    /// A response with this status, and no body.
    pub fn status(status: u16) -> Self {
        Self(Answer(Arc::new(Parts { status, headers: Vec::new(), body: Vec::new() })))
    }

    /// `303 See Other`, as to a sign-in page.
    ///
    /// ```
    /// # use lifespan::Reject;
    /// assert_eq!(Reject::redirect("/login"), Reject::status(303).header("location", "/login"));
    /// ```
    pub fn redirect(location: impl AsRef<str>) -> Self {
        Self::status(303).header("location", location.as_ref())
    }

    /// Adds a header, beside any others of that name; see [`redirect`](Self::redirect).
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        let header = (name.as_ref().to_owned(), value.as_ref().to_owned());
        Arc::make_mut(&mut self.0.0).headers.push(header);
        self
    }

    /// Sets the body, which is plain text unless there is a `content-type`; see [`Reject`].
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        Arc::make_mut(&mut self.0.0).body = body.into();
        self
    }

    pub(crate) fn code(&self) -> u16 {
        self.0.0.status
    }

    /// The one that `error` is, or was caused by.
    pub(crate) fn find_in(error: &(dyn Error + 'static)) -> Option<Self> {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        causes.find_map(|cause| cause.downcast_ref().cloned()).map(Self)
    }

    /// The response has a clone of `self` in its extensions, which tells it from a success.
    #[cfg(feature = "_http")]
    pub(crate) fn to_http(&self) -> http::Response<Vec<u8>> {
        self.try_to_http().unwrap_or_else(|why| {
            crate::base::output::log_error("a `Reject` is no valid response", &why);
            Self::status(500).to_http()
        })
    }

    #[cfg(feature = "_http")]
    fn try_to_http(&self) -> Result<http::Response<Vec<u8>>, String> {
        let Parts { status, headers, body } = &*self.0.0;
        if !(200..600).contains(status) {
            return Err(format!("its status is {status}, and must be from 200 to 599"));
        }
        let mut response = http::Response::builder().status(*status).extension(self.clone());
        for (name, value) in headers {
            response = response.header(name, &value[..]);
            if response.headers_ref().is_none() {
                return Err(format!("the name or the value of its header {name:?} is invalid"));
            }
        }
        let has_type = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        if !has_type && !body.is_empty() {
            response = response.header("content-type", "text/plain; charset=utf-8");
        }
        response.body(body.clone()).map_err(|error| error.to_string())
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the request was rejected with {}", self.0)
    }
}

impl Error for Reject {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "status {}", self.0.status)
    }
}

impl Error for Answer {}

/// Only the status: a header may hold a cookie, and errors end up in logs.
impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.status.fmt(f)
    }
}
