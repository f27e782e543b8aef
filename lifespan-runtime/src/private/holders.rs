//! How the user's struct holds its fields.
//!
//! Each holder is `Send + Sync` whatever it holds; only making one needs the value to be. So the
//! struct still implements `Lifespan` if a field is not `Send`, and
//! [`type_checks`](super::type_checks) reports that field once.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use crate::step::{Deps, Stored};

trait HeldCell<T>: Send + Sync {
    fn get(&self) -> Option<&T>;
}

impl<T: Send + Sync> HeldCell<T> for Stored<T> {
    fn get(&self) -> Option<&T> {
        Stored::or_arrived(self)
    }
}

/// A field that is always there. It is not `Clone`, so neither is the struct.
pub struct Field<T>(OptionalField<T>);

/// An `Option` field. It has no `Deref`, which could only panic while the value is absent.
pub struct OptionalField<T>(Box<dyn HeldCell<T>>);

/// A field whose value the struct does not hold: a hook, or a per-request, taken or `_` field.
pub struct NoAccessor<T>(PhantomData<fn() -> T>);

impl Deps {
    pub fn field<T: Send + Sync + 'static>(&self, index: usize) -> Field<T> {
        Field(self.optional_field(index))
    }

    pub fn optional_field<T: Send + Sync + 'static>(&self, index: usize) -> OptionalField<T> {
        OptionalField(Box::new(self.stored::<T>(index)))
    }

    pub fn no_accessor<T>(&self, _index: usize) -> NoAccessor<T> {
        NoAccessor(PhantomData)
    }
}

impl<T> OptionalField<T> {
    #[inline]
    pub fn get(this: &Self) -> Option<&T> {
        this.0.get()
    }
}

impl<T> Deref for Field<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        OptionalField::get(&self.0).expect("the struct is made after its fields")
    }
}

impl<T: fmt::Debug> fmt::Debug for Field<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for OptionalField<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Self::get(self).fmt(f)
    }
}

impl<T> fmt::Debug for NoAccessor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}
