//! What the generated `Refs` holds: a link, and a clone of each `from_ref` field.

use std::any::Any;
use std::sync::Arc;

#[cfg(feature = "axum")]
pub use axum::extract::FromRef;

use super::Glue;
use crate::plan::ScopeId;
use crate::state::{Handle, Lifespan, Link, Slot};

type Cloned = Box<dyn Any + Send + Sync>;

/// Without types, because the generated module cannot name the user's.
///
/// `FromRef` cannot fail, and a link can, so the values are cloned once and not looked up each time.
#[derive(Clone)]
pub struct Refs {
    slot: Slot,
    scope: ScopeId,
    values: Arc<[Cloned]>,
}

impl Refs {
    pub fn new<A: Lifespan, const N: usize>(app: &Handle<'_, A>, values: [Cloned; N]) -> Self {
        let link = Handle::link(app);
        Self { slot: link.slot, scope: link.scope, values: Arc::new(values) }
    }

    /// `A` is the struct that it was made from.
    pub fn link<A: Lifespan>(&self) -> Link<A> {
        Link::new(self.slot, self.scope)
    }
}

impl Glue {
    pub fn to_ref<T: Clone + Send + Sync + 'static>(value: &T) -> Cloned {
        Box::new(value.clone())
    }

    pub fn to_optional_ref<T: Clone + Send + Sync + 'static>(value: Option<&T>) -> Cloned {
        Box::new(value.cloned())
    }

    pub fn from_ref<T: Clone + 'static>(refs: &Refs, position: usize) -> T {
        refs.values[position].downcast_ref::<T>().expect("a position has its field's type").clone()
    }
}

/// Tells `debug_handler` which router state a struct's handlers probably have.
pub trait HasRefs {
    /// The generated `Refs`, or [`NoRefs`].
    type Refs;
}

#[cfg(feature = "axum")]
pub type NoRefs = Link<super::handler::AnyState>;

#[cfg(not(feature = "axum"))]
pub type NoRefs = ();

#[cfg(feature = "axum")]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_axum {
    ($($items:tt)*) => { $($items)* };
}

#[cfg(not(feature = "axum"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_axum {
    ($($items:tt)*) => {
        ::core::compile_error!(
            "`from_ref` is for axum's `FromRef`, and needs lifespan's feature `axum`"
        );
    };
}
