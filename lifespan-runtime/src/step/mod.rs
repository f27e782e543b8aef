//! Steps, each of which is one call of one of a field's expressions, and the values that they borrow.

mod call;
mod cell;
mod claim;
mod code;
mod cx;
mod deps;
mod fields;
mod provider;
mod retry;
mod store;
mod task;

pub(crate) use self::call::{Called, call, call_release, caught, drop_caught, on_thread, until};
pub use self::cell::{Cell, Value, empty_cell};
pub(crate) use self::cell::{Stored, unbox};
pub use self::claim::Claim;
pub use self::code::{Args, Code, Given, Options, Output, Release, Steps, Table};
pub(crate) use self::cx::Attachment;
pub use self::cx::{Completion, Cx};
pub use self::deps::Deps;
pub(crate) use self::deps::ProviderSlot;
pub(crate) use self::fields::Fields;
pub use self::provider::Provider;
pub(crate) use self::provider::{Omitted, implements};
pub use self::retry::Retry;
pub(crate) use self::store::{Generation, Overlay, Store, StoreGuard};
pub use self::task::Task;
