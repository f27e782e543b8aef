//! `#[per_request]` fields, apart from any framework.

mod abandoned;
mod after_success;
mod guard;
#[cfg(feature = "_http")]
mod headers;
mod outcome;
mod provider;
mod release;
mod scope;
mod shared;
pub(crate) mod upload;
mod value;
mod work;

pub use self::guard::PerRequest;
#[cfg(any(feature = "_hyper", feature = "actix"))]
pub(crate) use self::headers::describes_success;
pub use self::outcome::Outcome;
pub use self::provider::RequestProvider;
#[cfg(feature = "_hyper")]
pub(crate) use self::scope::OpenScope;
#[cfg(feature = "_http")]
pub use self::{release::ScopedResponse, scope::RequestScope};

/// `request` in a per-request field's `acquire`.
#[cfg(feature = "_http")]
pub type RequestHead = http::request::Parts;

/// Without a framework there are no requests.
#[cfg(not(feature = "_http"))]
#[derive(Clone)]
pub enum RequestHead {}
