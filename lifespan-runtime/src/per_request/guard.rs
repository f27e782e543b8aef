//! The extractor of a per-request field.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::scope::RequestScope;
use super::value::Loan;
use crate::state::{Exclusive, RequestKey};

/// Access to a `#[per_request]` field, such as a transaction or the signed-in user.
///
/// The value is made on first use in a request, once the body has arrived unless that is a stream.
/// A success is sent only after the release; an error waits up to 250 ms for it. A middleware and
/// the handler share the value by taking turns: extracting it while it is held answers 500, and so
/// does still holding it when the response is ready.
///
/// A `shared` field is read-only, and any number of extractors and later fields can have it at once.
///
/// ```
/// use lifespan::lifespan;
///
/// #[lifespan]
/// struct App {
///     #[per_request(
///         acquire = vec![format!("{} {}", request.method, request.uri)],
///         release = println!("{audit:?} ended as {outcome:?}"),
///     )]
///     audit: Vec<String>,
/// }
///
/// async fn handler(mut audit: app::Audit<'_>) {
///     audit.push("handled".into());
/// }
/// # fn main() { let _: axum::Router<lifespan::Link<App>> = axum::Router::new().route("/", axum::routing::get(handler)); }
/// ```
pub struct PerRequest<'a, K: RequestKey> {
    pub(super) loan: Loan,
    pub(super) request: RequestScope,
    pub(super) scope: PhantomData<&'a fn() -> K>,
}

const LENT: &str = "a guard is made only for a value of its key's type";

impl<K: RequestKey> Deref for PerRequest<'_, K> {
    type Target = K::Value;

    fn deref(&self) -> &K::Value {
        let value = match &self.loan {
            Loan::Exclusive(lent) => lent.value.as_ref().and_then(|value| value.downcast_ref()),
            Loan::Shared(reader) => reader.get(),
        };
        value.expect(LENT)
    }
}

impl<K: RequestKey + Exclusive> DerefMut for PerRequest<'_, K> {
    fn deref_mut(&mut self) -> &mut K::Value {
        let Loan::Exclusive(lent) = &mut self.loan else { unreachable!("its key is `Exclusive`") };
        lent.value.as_mut().and_then(|value| value.downcast_mut()).expect(LENT)
    }
}

impl<K: RequestKey<Value: fmt::Debug>> fmt::Debug for PerRequest<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
