//! What several providers need.

pub(crate) mod claim;
pub(crate) mod newest;
pub(crate) mod one_use;
pub(crate) mod url;

/// Implements `Debug` with the type's name alone, because its fields may hold a password.
#[allow(unused_macros, reason = "only some features use it")]
macro_rules! opaque_debug {
    ($name:ident $(<$parameter:ident: $bound:path>)?) => {
        impl$(<$parameter: $bound>)? std::fmt::Debug for $name$(<$parameter>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
#[allow(unused_imports, reason = "only some features use it")]
pub(crate) use opaque_debug;
