//! `#[derive(Extract)]` for aide: the struct is described as its fields are.

pub use aide::OperationInput;
pub use aide::generate::GenContext;
pub use aide::openapi::{Operation, Response};

#[doc(hidden)]
#[macro_export]
macro_rules! __extract_aide {
    (
        impl [$($parameters:tt)*] for [$($this:tt)*] where [$($predicates:tt)*]
        { $($member:tt: $ty:ty,)* }
    ) => {
        // With `for<'__any>`, a field that aide does not know only leaves the struct without this impl.
        impl<$($parameters)*> $crate::__private::extract_aide::OperationInput for $($this)*
        where
            $($predicates)*
            $(for<'__any> $ty: $crate::__private::extract_aide::OperationInput,)*
        {
            fn operation_input(
                __context: &mut $crate::__private::extract_aide::GenContext,
                __operation: &mut $crate::__private::extract_aide::Operation,
            ) {
                $(<$ty as $crate::__private::extract_aide::OperationInput>
                    ::operation_input(__context, __operation);)*
            }

            fn inferred_early_responses(
                __context: &mut $crate::__private::extract_aide::GenContext,
                __operation: &mut $crate::__private::extract_aide::Operation,
            ) -> ::std::vec::Vec<(
                ::core::option::Option<::core::primitive::u16>,
                $crate::__private::extract_aide::Response,
            )> {
                let mut __responses = ::std::vec::Vec::new();
                $(__responses.append(&mut <$ty as $crate::__private::extract_aide::OperationInput>
                    ::inferred_early_responses(__context, __operation));)*
                __responses
            }
        }
    };
}
