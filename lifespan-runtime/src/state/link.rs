//! A `Copy` way to ask for a handle.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{Contains, Handle, Key, Lease, Lifespan, MountKey, Pin, Reject, Slot};
use crate::plan::ScopeId;
use crate::step::Stored;

/// A router's state: a `Copy` pointer to a running `A`, which keeps nothing alive.
///
/// A server makes one for its router, and [`Handle::link`] makes one anywhere else. It gives
/// handles until the releases begin, and an error from then on.
///
/// ```
/// use lifespan::{Handle, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[input]
///     port: u16,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::BoxError> {
/// let running = App::builder(80).start().await?;
/// let link = Handle::link(&running.handle());
/// assert_eq!(*link.get()?.port(), 80);
/// assert_eq!(*link.field::<app::Port>()?, 80);
///
/// running.shutdown().await?;
/// assert!(link.get().is_err());
/// # Ok(()) }
/// ```
pub struct Link<A> {
    pub(crate) slot: Slot,
    pub(crate) scope: ScopeId,
    state: PhantomData<fn() -> A>,
}

/// Names a field by its extractor, such as `app_state::Db`; see [`Link`] for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name a field that a link can reach",
    note = "name the field by its extractor, as in `link.field::<app_state::Db>()`",
    note = "a `#[per_request]` field exists only during a request: extract it in a handler"
)]
pub trait Extractor {
    /// The field.
    type Key: Key;
}

#[diagnostic::do_not_recommend]
impl<K: Key> Extractor for Handle<'_, K> {
    type Key = K;
}

impl<A: Lifespan> Link<A> {
    pub(crate) fn new(slot: Slot, scope: ScopeId) -> Self {
        Self { slot, scope, state: PhantomData }
    }

    /// A handle to the whole state, with the newest values.
    #[inline]
    pub fn get(&self) -> Result<Handle<'_, A>, Unavailable> {
        self.handle()
    }

    /// A handle to one field, of `A` or of a child that it mounts, named by its extractor. It fails
    /// while an `Option` field is absent, or a lost one restarts.
    #[inline]
    pub fn field<E: Extractor>(&self) -> Result<Handle<'_, E::Key>, Unavailable>
    where
        A: Contains<<E::Key as Key>::State>,
    {
        self.project().handle()
    }

    /// The link of a `#[mount]` field, named by its extractor, to nest the child's router with.
    ///
    /// ```
    /// # use lifespan::{Link, lifespan};
    /// # #[lifespan] struct Billing {}
    /// #[lifespan]
    /// struct App {
    ///     #[mount(with = Billing::builder())]
    ///     billing: Billing,
    /// }
    ///
    /// fn billing_link(link: Link<App>) -> Link<Billing> {
    ///     link.mount::<app::Billing>()
    /// }
    /// # fn main() {}
    /// ```
    pub fn mount<E>(self) -> Link<<E::Key as Key>::Value>
    where
        E: Extractor<Key: MountKey<State = A>>,
    {
        Link::new(self.slot, self.scope + <E::Key as MountKey>::SCOPE)
    }

    #[inline]
    pub(crate) fn project<B: Lifespan>(self) -> Link<B>
    where
        A: Contains<B>,
    {
        Link::new(self.slot, self.scope + <A as Contains<B>>::SCOPE)
    }

    /// The caller chooses the scope that the handle is confined to.
    #[inline]
    pub(crate) fn handle<'a, K: Key<State = A>>(self) -> Result<Handle<'a, K>, Unavailable> {
        present(self.slot.lease(self.scope, K::INDEX))
    }

    /// For an extractor: from the request's generation. `pin` is called only if the field can change.
    #[inline]
    pub(crate) fn pinned<'a, 'p, K: Key<State = A>>(
        self,
        pin: impl FnOnce() -> Option<&'p Pin>,
    ) -> Result<Handle<'a, K>, Unavailable> {
        match K::REPLACEABLE.then(pin).flatten() {
            Some(pin) => {
                present(pin.view(self.slot).and_then(|view| view.lease(self.scope, K::INDEX)))
            }
            None => self.handle(),
        }
    }
}

#[inline]
fn present<'a, K: Key>(
    lease: Result<Arc<Lease<K::Value>>, Reason>,
) -> Result<Handle<'a, K>, Unavailable> {
    let lease = lease.map_err(Unavailable)?;
    match Stored::optional(&lease.value) {
        Some(_) => Ok(Handle::new(lease)),
        None => Err(Unavailable(Reason::Absent)),
    }
}

impl<A> Clone for Link<A> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Link<A> {}

impl<A> fmt::Debug for Link<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Link<{}>", std::any::type_name::<A>())
    }
}

/// Why there is no handle; see [`Link`] for an example.
///
/// As an extractor's rejection it is a 503, or for a per-request field a 500 or the [`Reject`] of
/// its `acquire`. Its text never holds the text of another error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unavailable(pub(crate) Reason);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Stopped,
    Absent,
    /// Under `on_error = restart`.
    Lost,
    /// An actix-web app has none for the extractor's struct.
    #[cfg(feature = "actix")]
    NoLink,
    /// This and the rest are about a per-request field.
    NoLayer,
    AcquireFailed,
    Rejected(Reject),
    InUse,
    Answered,
}

impl Unavailable {
    /// The HTTP status that an extractor answers with.
    pub fn status(&self) -> u16 {
        match &self.0 {
            Reason::Stopped | Reason::Absent | Reason::Lost => 503,
            Reason::Rejected(reject) => reject.code(),
            _ => 500,
        }
    }

    /// The whole response that an extractor answers with, for a framework that this library does
    /// not know. If its extensions hold a [`Reject`], its outcome is
    /// [`Rejected`](crate::Outcome::Rejected).
    ///
    /// ```
    /// # #[lifespan::lifespan] struct App {}
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// let link = App::builder().scope(async |app| lifespan::Handle::link(&app)).await?;
    /// assert_eq!(link.get().err().unwrap().to_http().status(), 503);
    /// # Ok(()) }
    /// ```
    #[cfg(feature = "_http")]
    pub fn to_http(&self) -> http::Response<Vec<u8>> {
        if let Reason::Rejected(reject) = &self.0 {
            return reject.to_http();
        }
        let mut response = Reject::status(self.status()).body(self.to_string()).to_http();
        response.extensions_mut().clear();
        response
    }

    /// For an extractor of `Option<_>`, to which absence and a [`Reject`] are no errors.
    pub(crate) fn allow_absent<T>(result: Result<T, Self>) -> Result<Option<T>, Self> {
        match result {
            Err(Self(Reason::Absent | Reason::Lost | Reason::Rejected(_))) => Ok(None),
            result => result.map(Some),
        }
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.0 {
            Reason::Rejected(reject) => return reject.fmt(f),
            Reason::Stopped => "the service has stopped",
            Reason::Lost => "a resource is being restarted",
            Reason::Absent => "an optional resource is unavailable",
            #[cfg(feature = "actix")]
            Reason::NoLink => "the app has no link to this state",
            Reason::NoLayer => {
                "a per-request resource needs a lifespan server, or its per-request layer"
            }
            Reason::AcquireFailed => "a per-request resource could not be acquired",
            Reason::InUse => "a per-request resource was asked for while it was already held",
            Reason::Answered => "a per-request resource was asked for after the response",
        })
    }
}

impl std::error::Error for Unavailable {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.0 {
            Reason::Rejected(reject) => reject.source(),
            _ => None,
        }
    }
}
