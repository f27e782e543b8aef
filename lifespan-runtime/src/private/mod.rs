//! Everything that generated code names. None of it is public API.

pub mod classify;
mod compare;
mod draft;
pub mod expect;
pub mod extract;
#[cfg(feature = "actix")]
pub mod extract_actix;
#[cfg(feature = "aide")]
pub mod extract_aide;
#[cfg(feature = "axum")]
pub mod extract_axum;
mod glue;
#[cfg(feature = "axum")]
pub mod handler;
mod holders;
mod provided;
pub mod refs;
pub mod setting;
mod type_checks;

pub use self::compare::Pair;
pub use self::draft::Draft;
pub use self::glue::*;
pub use self::holders::{Field, NoAccessor, OptionalField};
pub use self::provided::{Provided, ProvidedAs};
pub use self::type_checks::{AfterChecks, Check};
pub use crate::per_request::RequestHead;
pub use crate::plan::{Declared, Keys, Kind, OnChange, OnError};
pub use crate::process::main::{Flavor, MainOutput, main};
pub use crate::step::{Args, Code, Deps, Given, Options, Output, Release, Steps, Table, Value};
pub use crate::{__builder_methods as builder_methods, __extract as extract, __if_axum as if_axum};

/// Names a private type from a public impl without a `private_interfaces` error.
pub trait Same {
    type This;
}

impl<T> Same for T {
    type This = T;
}

/// `Send + Sync + 'static` as one word, for the bound on `Key::Value` in generated impls.
pub trait Shared: Send + Sync + 'static {}

impl<T: Send + Sync + 'static> Shared for T {}
