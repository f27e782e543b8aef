//! `#[derive(Extract)]` for axum.

pub use axum::extract::FromRequestParts;
pub use axum::http::request::Parts;
use axum::response::IntoResponse;
pub use axum::response::Response;

#[cold]
pub fn reject(rejection: impl IntoResponse) -> Response {
    rejection.into_response()
}

#[doc(hidden)]
#[macro_export]
macro_rules! __extract_axum {
    (
        impl [$($parameters:tt)*] for [$($this:tt)*] where [$($predicates:tt)*]
        { $($member:tt: $ty:ty,)* }
    ) => {
        impl<$($parameters)* __State> $crate::__private::extract_axum::FromRequestParts<__State>
            for $($this)*
        where
            $($predicates)*
            __State: ::core::marker::Sync,
            $($ty: $crate::__private::extract_axum::FromRequestParts<__State> ,)*
        {
            type Rejection = $crate::__private::extract_axum::Response;

            #[inline]
            async fn from_request_parts(
                __parts: &mut $crate::__private::extract_axum::Parts,
                __state: &__State,
            ) -> ::core::result::Result<Self, Self::Rejection> {
                ::core::result::Result::Ok(Self {$(
                    // With `?`, or without the `let`, the future would keep room for a response
                    // for each field, and moving that would take longer than the extraction.
                    $member: {
                        let __extracted = <$ty as $crate::__private::extract_axum::FromRequestParts<__State>>
                            ::from_request_parts(__parts, __state)
                            .await;
                        match __extracted {
                            ::core::result::Result::Ok(__value) => __value,
                            ::core::result::Result::Err(__rejection) => {
                                return ::core::result::Result::Err(
                                    $crate::__private::extract_axum::reject(__rejection),
                                );
                            }
                        }
                    },
                )*})
            }
        }
    };
}
