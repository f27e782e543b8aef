//! What `with = ..` takes on a per-request field.

use std::marker::PhantomData;

use super::Outcome;
use crate::report::BoxError;
use crate::step::Omitted;

/// Acquires and releases a per-request value, so that its field needs only `with = ..`.
///
/// The expression of `with` is evaluated in each request that uses the field, and may mention
/// `request`. `release` on the field replaces the provider's.
///
/// ```
/// use std::sync::{Arc, Mutex};
///
/// use lifespan::{BoxError, Outcome, RequestProvider, lifespan};
///
/// type Outbox = Arc<Mutex<Vec<String>>>;
///
/// /// Sends a request's messages only if it succeeds.
/// struct Drafts(Outbox);
///
/// impl RequestProvider for Drafts {
///     type Value = Vec<String>;
///
///     async fn acquire(&self) -> Result<Vec<String>, BoxError> {
///         Ok(Vec::new())
///     }
///
///     async fn release(&self, drafts: Vec<String>, outcome: Outcome) -> Result<(), BoxError> {
///         if outcome.is_success() {
///             self.0.lock().unwrap().extend(drafts);
///         }
///         Ok(())
///     }
/// }
///
/// #[lifespan]
/// struct App {
///     #[input]
///     outbox: Outbox,
///     #[per_request(with = Drafts(outbox.clone()))]
///     drafts: Vec<String>,
/// }
///
/// async fn sign_up(mut drafts: app::Drafts<'_>) {
///     drafts.push("Welcome!".into());
/// }
/// # #[tokio::main] async fn main() { App::builder(Outbox::default()).scope(async |_| ()).await.unwrap() }
/// ```
#[diagnostic::on_unimplemented(
    message = "`with` on a `#[per_request]` field needs a `lifespan::RequestProvider`, but this \
               gives `{Self}`",
    label = "not a provider of a per-request value",
    note = "if this is the field's value, write `acquire` in place of `with`",
    note = "for a future, add `.await`; for a `Result`, add `?`"
)]
pub trait RequestProvider: Sized + Send + Sync + 'static {
    /// The field's type.
    type Value: Send + 'static;

    /// Whether `acquire` may be dropped at any await. If so, it is dropped as soon as its request
    /// is over, and gives up its place in a pool's queue. Otherwise it usually runs to its end, and
    /// its value is then released.
    const CANCEL_SAFE: bool = false;

    /// Makes the value, when a request first extracts it.
    fn acquire(&self) -> impl Future<Output = Result<Self::Value, BoxError>> + Send;

    /// Finishes the value before the response is sent. Without this method, it is dropped.
    fn release(
        &self,
        _value: Self::Value,
        _outcome: Outcome,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        Omitted::<Self>(PhantomData)
    }
}
