//! Tells whether a replaced value, or a part of it, is equal to its successor.
//!
//! The type need not have `PartialEq`. As in [`classify`](super::classify), method lookup falls
//! back to a `Deref` target if it does not, and the values then count as different.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::step::Deps;

/// An old value and a new one. Either may be absent.
pub struct Pair<'a, T: ?Sized> {
    old: Option<&'a T>,
    new: Option<&'a T>,
    fallback: Incomparable,
}

#[allow(unnameable_types, reason = "only generated code reaches it")]
pub struct Incomparable {
    both_absent: bool,
}

impl<'a, T: ?Sized> Pair<'a, T> {
    /// What `part` picks from the mention at `position`.
    pub fn parts<Whole: 'static>(
        _: PhantomData<Whole>,
        old: &'a Deps,
        new: &'a Deps,
        position: usize,
        part: fn(&Whole) -> &T,
    ) -> Self {
        let [old, new] = [old, new].map(|deps| deps.optional(position).map(part));
        Self { old, new, fallback: Incomparable { both_absent: old.is_none() && new.is_none() } }
    }
}

impl<'a, T: 'static> Pair<'a, T> {
    /// The field's own values, which are at position 0.
    pub fn own(ty: PhantomData<T>, old: &'a Deps, new: &'a Deps) -> Self {
        Self::parts(ty, old, new, 0, |whole| whole)
    }
}

impl<T: PartialEq + ?Sized> Pair<'_, T> {
    pub fn is_equal(&self) -> bool {
        self.old == self.new
    }
}

impl<T: ?Sized> Deref for Pair<'_, T> {
    type Target = Incomparable;

    fn deref(&self) -> &Incomparable {
        &self.fallback
    }
}

impl Incomparable {
    pub fn is_equal(&self) -> bool {
        self.both_absent
    }
}
