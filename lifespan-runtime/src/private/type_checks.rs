//! Checks the types of a struct's fields in one place, so that a wrong type gives one error.
//!
//! A dozen pieces of generated code need a field to be `Send`, and rustc would report each. So the
//! checks stand in the constant of `AfterChecks<Glue, { checks; true }>`, and those pieces call
//! `Glue` only through that type. If the constant compiles, the type is `Glue`. If it does not,
//! rustc reports the failed check, and then keeps quiet about everything that uses the type.

use super::expect::{Cloneable, IsTask, Mountable};

pub type AfterChecks<T, const PASSED: bool> = <T as After<PASSED>>::This;

#[allow(unnameable_types, reason = "only generated code reaches it")]
pub trait After<const PASSED: bool> {
    type This;
}

impl<T, const PASSED: bool> After<PASSED> for T {
    type This = T;
}

pub struct Check;

// rustc words a missing `Send` or `Sync` itself, and quotes the line that asks for it. The comments
// on those lines are our advice to the user.
#[rustfmt::skip]
impl Check {
    pub const PASSED: bool = true;

    pub const fn field<T: Send>() {} // Use `Arc` for `Rc`, and write `dyn Trait + Send + Sync`.

    pub const fn shared_field<T: Sync>() {} // Put it in a `Mutex`, or `take` it in one step.

    pub const fn shared_per_request<T: Sync>() {} // Put it in a `Mutex`, or remove `shared`.

    pub const fn from_ref<T: Cloneable>() {}

    pub const fn task<T: IsTask>() {}

    pub const fn mount<T: Mountable>() {}
}
