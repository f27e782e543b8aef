//! What `#[derive(Extract)]` calls. Only this crate knows which frameworks are enabled.
//!
//! Each framework has a macro that takes the same input, and is `ignore` without its feature:
//! `impl [PARAMETER,..] for [TYPE] where [PREDICATE,..] { MEMBER: TYPE,.. }`.

#[cfg(feature = "actix")]
pub use crate::__extract_actix as actix;
#[cfg(feature = "aide")]
pub use crate::__extract_aide as aide;
#[cfg(feature = "axum")]
pub use crate::__extract_axum as axum;
#[cfg(not(feature = "aide"))]
pub use crate::__ignore as aide;
#[cfg(not(feature = "actix"))]
pub use crate::__ignore as actix;
#[cfg(not(feature = "axum"))]
pub use crate::__ignore as axum;

#[doc(hidden)]
#[macro_export]
macro_rules! __extract {
    ($($input:tt)*) => {
        $crate::__private::extract::actix! { $($input)* }
        $crate::__private::extract::aide! { $($input)* }
        $crate::__private::extract::axum! { $($input)* }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __ignore {
    ($($input:tt)*) => {};
}
