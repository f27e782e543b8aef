//! Tells apart the kinds of value that an expression gives, so that each mistake has its message.
//!
//! Stable Rust has no specialization. But method lookup tries a type and then each of its `Deref`
//! targets, so the first impl that fits wins.

use std::marker::PhantomData;
use std::ops::Deref;

use super::any;
use super::expect::Unwrapped;
use crate::report::BoxError;

macro_rules! falls_back {
    ($($from:ident<$($parameter:ident),*> to $to:ty;)*) => {$(
        impl<$($parameter),*> Deref for $from<$($parameter),*> {
            type Target = $to;

            fn deref(&self) -> &$to {
                &self.0
            }
        }
    )*};
}

#[cfg(feature = "axum")]
pub(super) use falls_back;

falls_back! {
    Awaited<T, V> to Differs<T, V>;
    Differs<T, V> to Pass;
    Thrown<E> to Pass;
    Leftover<T> to Suspect<T>;
    Suspect<T> to Pending<T>;
    Pending<T> to Harmless;
    Struct<A> to WithoutDrop;
}

/// The value `V` of an `acquire` that ends in `.await`, for a field of type `T`. For a forgotten
/// `?`, rustc's own advice would be `.expect("REASON")`.
pub struct Awaited<T, V>(Differs<T, V>);
pub struct Differs<T, V>(Pass, PhantomData<(T, V)>);
pub struct Pass;
pub struct Refuse<T>(PhantomData<T>);

impl<T, V> Awaited<T, V> {
    pub fn new(_: &V) -> Self {
        Self(Differs(Pass, PhantomData))
    }
}

impl<T> Awaited<T, T> {
    pub fn route(&self) -> Pass {
        Pass
    }
}

impl<T, V, E> Differs<T, Result<V, E>> {
    pub fn route(&self) -> Refuse<T> {
        Refuse(PhantomData)
    }
}

impl Pass {
    pub fn route(&self) -> Self {
        Self
    }

    pub fn settle(&self) {}

    /// In a tuple, so that rustc does not look for a wrong type's cause inside this call.
    pub fn pass<V>(self, value: V) -> (V,) {
        (value,)
    }
}

impl<T> Refuse<T> {
    pub fn pass(self, _: impl Unwrapped<T>) -> (T,) {
        any()
    }
}

/// The error type of an expression that calls `bail!` or `ensure!`. anyhow's and eyre's decide it;
/// others convert to whatever is expected, and leave it to `settle`.
pub struct Thrown<E>(Pass, PhantomData<E>);

impl<E> Thrown<E> {
    pub fn new<T>(_: &Result<T, E>) -> Self {
        Self(Pass, PhantomData)
    }
}

impl Thrown<BoxError> {
    pub fn settle(&self) {}
}

/// The value that a `check` leaves after its `?`, such as a query's row count. It may be ignored,
/// unless it is a `bool`, a `Result` or a future: for those `verdict` gives the value's own type,
/// which is no [`Verdict`](super::expect::Verdict), and for all others `()`.
pub struct Leftover<T>(Suspect<T>);
pub struct Suspect<T>(Pending<T>);
pub struct Pending<T>(Harmless, PhantomData<T>);
pub struct Harmless;

impl<T> Leftover<T> {
    pub fn new(_: &T) -> Self {
        Self(Suspect(Pending(Harmless, PhantomData)))
    }
}

/// Comes first, to decide a type that is still unknown.
impl Leftover<()> {
    pub fn verdict(&self) {}
}

impl Suspect<bool> {
    pub fn verdict(&self) -> bool {
        any()
    }
}

impl<T, E> Suspect<Result<T, E>> {
    pub fn verdict(&self) -> Result<T, E> {
        any()
    }
}

impl<F: IntoFuture> Pending<F> {
    pub fn verdict(&self) -> F {
        any()
    }
}

impl Harmless {
    pub fn verdict(&self) {}
}

/// The user's struct. Only a `Drop` of its own is worth a thread and a share of the stop's time.
pub struct Struct<A>(WithoutDrop, PhantomData<A>);
pub struct WithoutDrop;

impl<A> Struct<A> {
    pub const TYPE: Self = Self(WithoutDrop, PhantomData);
}

#[expect(drop_bounds, reason = "`needs_drop` is true of every struct that has a field")]
impl<A: Drop> Struct<A> {
    pub fn has_drop(&self) -> bool {
        true
    }
}

impl WithoutDrop {
    pub fn has_drop(&self) -> bool {
        false
    }
}
