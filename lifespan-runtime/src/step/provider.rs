//! What `with = ..` takes on a resource: a value's whole life, ready-made.

use std::any::TypeId;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Cx;
use crate::report::BoxError;

/// Acquires, checks and releases a resource, so that its field needs only `with = ..`.
///
/// The expression of `with` is evaluated at each attempt, and the provider that acquired a value
/// also checks and releases it. `check` and `release` on the field replace the provider's. Every
/// other key works as it does beside `acquire`.
///
/// ```
/// use std::path::PathBuf;
///
/// use lifespan::{BoxError, Cx, Provider, lifespan};
/// use tokio::fs::File;
///
/// struct Journal(PathBuf);
///
/// impl Provider for Journal {
///     type Value = File;
///
///     async fn acquire(&self, _cx: &Cx<'static>) -> Result<File, BoxError> {
///         Ok(File::create(&self.0).await?)
///     }
///
///     async fn release(&self, file: File) -> Result<(), BoxError> {
///         Ok(file.sync_all().await?)
///     }
/// }
///
/// #[lifespan]
/// struct App {
///     #[input]
///     folder: PathBuf,
///     #[resource(with = Journal(folder.join("lifespan-provided-journal")), retry = 2)]
///     journal: File,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let builder = App::builder(std::env::temp_dir());
/// let metadata = builder.scope(async |app| app.journal().metadata().await).await??;
/// assert_eq!(metadata.len(), 0);
/// # Ok(()) }
/// ```
#[diagnostic::on_unimplemented(
    message = "`with` on a `#[resource]` needs a `lifespan::Provider`, but this gives `{Self}`",
    label = "not a provider of a resource",
    note = "if this is the field's value, write `acquire` in place of `with`",
    note = "for a future, add `.await`; for a `Result`, add `?`"
)]
pub trait Provider: Sized + Send + Sync + 'static {
    /// The field's type, or its `T` if `when` or `on_error = degrade` makes it an `Option<T>`.
    type Value: Send + Sync + 'static;

    /// Whether the methods block their thread. Each call then gets a thread of its own, as under
    /// `blocking`, and is not cancelled: a value that arrives after its timeout is released.
    const BLOCKING: bool = false;

    /// Makes the value. `cx` attaches helpers and clean-ups to it.
    ///
    /// Unless it is [`BLOCKING`](Self::BLOCKING), a timeout or a stop drops this future.
    fn acquire(
        &self,
        cx: &Cx<'static>,
    ) -> impl Future<Output = Result<Self::Value, BoxError>> + Send;

    /// Tests the value, after it is acquired and for readiness. Without this method, the field has
    /// no check.
    fn check(&self, _value: &Self::Value) -> impl Future<Output = Result<(), BoxError>> + Send {
        Omitted::<Self>(PhantomData)
    }

    /// Closes the value, once nothing else can reach it. Without this method, it is dropped.
    fn release(&self, _value: Self::Value) -> impl Future<Output = Result<(), BoxError>> + Send {
        Omitted::<Self>(PhantomData)
    }
}

/// The future of a method that the provider `P` left out. Its type tells so without a call.
pub(crate) struct Omitted<P>(pub(crate) PhantomData<P>);

impl<P> Future for Omitted<P> {
    type Output = Result<(), BoxError>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(Ok(()))
    }
}

/// Whether `P` has its own `method`, which is `P::check` or `P::release`.
pub(crate) fn implements<P: 'static, V, F: 'static>(_method: fn(&'static P, V) -> F) -> bool {
    TypeId::of::<F>() != TypeId::of::<Omitted<P>>()
}
