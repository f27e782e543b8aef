//! The type-level names of a struct's fields.

use super::Link;
use crate::step::Table;

/// A struct that has the [`#[lifespan]`](crate::lifespan) attribute, which is the only way to
/// implement this trait.
///
/// ```
/// use lifespan::{Builder, Error, Lifespan};
///
/// /// Starts and stops any lifespan once, as a smoke test.
/// async fn smoke<A: Lifespan>(builder: impl Into<Builder<A>>) -> Result<(), Error> {
///     builder.into().scope(async |_| ()).await
/// }
/// # #[lifespan::lifespan] struct App { #[input] port: u16 }
/// # #[tokio::main] async fn main() { smoke(App::builder(80)).await.unwrap() }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a lifespan",
    label = "this type has no `#[lifespan]` attribute",
    note = "put `#[lifespan]` on the struct, or hold the value in a `#[resource(acquire = ..)]`"
)]
pub trait Lifespan: Sized + Send + Sync + 'static {
    /// How many fields it has.
    #[doc(hidden)]
    const FIELDS: usize;

    /// How many structs it is made of: itself, and everything mounted below it.
    #[doc(hidden)]
    const SCOPES: usize;

    /// Whether it, or a struct that it mounts, has a field that can be replaced.
    #[doc(hidden)]
    const REPLACEABLE: bool = false;

    /// The same for a resource that reloads or restarts.
    #[doc(hidden)]
    const RELOADS: bool = false;

    #[doc(hidden)]
    fn table() -> Table;
}

/// What a [`Handle`](crate::Handle) points to: one field, or the whole state.
///
/// ```
/// use lifespan::{Handle, Key};
///
/// fn describe<K: Key<Value = String>>(text: Handle<'_, K>) -> String {
///     format!("{} bytes", text.len())
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "there is no handle to `{Self}`",
    note = "a handle points to a `#[lifespan]` struct, or to a field whose type is `Send + Sync`",
    note = "for a field, write its extractor: `app_state::Db<'_>`"
)]
pub trait Key: 'static {
    /// The struct that has the field.
    type State: Lifespan;
    /// What the handle derefs to. For a field of type `Option<T>`, this is `T`.
    type Value: Send + Sync + 'static;
    #[doc(hidden)]
    const INDEX: usize;
    #[doc(hidden)]
    const REPLACEABLE: bool = false;
}

#[diagnostic::do_not_recommend]
impl<A: Lifespan> Key for A {
    type State = A;
    type Value = A;
    const INDEX: usize = A::FIELDS;
    const REPLACEABLE: bool = <A as Lifespan>::REPLACEABLE;
}

/// The key of a `#[mount]` field.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a `#[mount]` field")]
pub trait MountKey: Key<Value: Lifespan> {
    /// The child's scope, counted from its parent's: one, plus the `SCOPES` of earlier mounts.
    const SCOPE: usize;
}

/// The key of a `#[per_request]` field.
#[allow(missing_docs, reason = "only generated code names these")]
pub trait RequestKey: 'static {
    type State: Lifespan;
    type Value: Send + 'static;
    const INDEX: usize;
}

/// The key of a `#[per_request]` field that is not `shared`.
pub trait Exclusive {}

/// Emitted for each type that a struct mounts exactly once.
#[diagnostic::on_unimplemented(
    message = "this extractor belongs to `{A}`, but the router's state is a link to `{Self}`",
    label = "not an extractor of `{Self}`",
    note = "use an extractor of `{Self}`, or `#[mount]` a `{A}` in it",
    note = "for a grandchild, or a type that is mounted twice, give the child's router its own \
            link with `link.mount::<..>()`"
)]
pub trait Contains<A>: Lifespan {
    /// As [`MountKey::SCOPE`]; zero for the struct itself.
    const SCOPE: usize;
}

/// A router state through which extractors can reach the lifespan.
///
/// [`Link`] is one, and so is the `Refs` that `from_ref` generates. Implement it for a state of your own:
///
/// ```
/// use lifespan::{Link, RouterState};
/// # #[lifespan::lifespan] struct AppState { #[input] port: u16 }
///
/// #[derive(Clone)]
/// struct ApiState {
///     app: Link<AppState>,
///     version: &'static str,
/// }
///
/// impl RouterState for ApiState {
///     type Root = AppState;
///
///     fn link(&self) -> Link<AppState> {
///         self.app
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "the router's state `{Self}` does not lead to a lifespan",
    note = "use `lifespan::Link<YourState>` as the state, or implement `lifespan::RouterState`",
    note = "if `State<T>` or a cookie jar needs it, add `from_ref` to the field of that type, and \
            use `your_state::Refs` as the state"
)]
pub trait RouterState {
    /// The `#[lifespan]` struct whose extractors work with this state.
    type Root: Lifespan;

    /// The link to it.
    fn link(&self) -> Link<Self::Root>;
}

impl<A: Lifespan> RouterState for Link<A> {
    type Root = A;

    #[inline]
    fn link(&self) -> Link<A> {
        *self
    }
}
