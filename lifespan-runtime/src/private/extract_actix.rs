//! `#[derive(Extract)]` for actix-web.

pub use actix_web::dev::Payload;
pub use actix_web::{Error, FromRequest, HttpRequest};
pub use futures_util::future::LocalBoxFuture;

#[doc(hidden)]
#[macro_export]
macro_rules! __extract_actix {
    (
        impl [$($parameters:tt)*] for [$($this:tt)*] where [$($predicates:tt)*]
        { $($member:tt: $ty:ty,)* }
    ) => {
        impl<$($parameters)*> $crate::__private::extract_actix::FromRequest for $($this)*
        where
            $($predicates)*
            Self: 'static,
            // With `for`, a field that is another framework's extractor rules this impl out, where
            // it would otherwise be an error.
            $(for<'__any> $ty: $crate::__private::extract_actix::FromRequest + 'static,)*
        {
            type Error = $crate::__private::extract_actix::Error;
            type Future = $crate::__private::extract_actix::LocalBoxFuture<
                'static,
                ::core::result::Result<Self, Self::Error>,
            >;

            fn from_request(
                __request: &$crate::__private::extract_actix::HttpRequest,
                __payload: &mut $crate::__private::extract_actix::Payload,
            ) -> Self::Future {
                $crate::__extract_actix!(@begin __request __payload [] $($member: $ty,)*)
            }
        }
    };
    // Every field is begun before any is awaited, since the payload is only lent. Each round of
    // this rule has a `__future` of its own.
    (
        @begin $request:ident $payload:ident [$($begun:tt)*]
        $member:tt: $ty:ty, $($rest:tt)*
    ) => {{
        let __future = <$ty as $crate::__private::extract_actix::FromRequest>
            ::from_request($request, $payload);
        $crate::__extract_actix!(@begin $request $payload [$($begun)* $member __future] $($rest)*)
    }};
    (@begin $request:ident $payload:ident [$($member:tt $future:ident)*]) => {
        ::std::boxed::Box::pin(async move {
            ::core::result::Result::Ok(Self {$(
                $member: $future
                    .await
                    .map_err(::core::convert::Into::<$crate::__private::extract_actix::Error>::into)?,
            )*})
        })
    };
}
