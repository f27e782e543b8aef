//! `#[derive(Extract)]` for actix-web: the fields as nested pairs, which it extracts unboxed.

use std::pin::Pin;
use std::task::{Context, Poll};

pub use actix_web::dev::Payload;
pub use actix_web::{FromRequest, HttpRequest};

pin_project_lite::pin_project! {
    /// `map_ok` would move the pairs' future once more, which costs as much as the extraction.
    pub struct Extracting<Pairs: FromRequest, T> {
        #[pin]
        pairs: Pairs::Future,
        assemble: fn(Pairs) -> T,
    }
}

#[inline]
pub fn extract<Pairs: FromRequest, T>(
    request: &HttpRequest,
    payload: &mut Payload,
    assemble: fn(Pairs) -> T,
) -> Extracting<Pairs, T> {
    Extracting { pairs: Pairs::from_request(request, payload), assemble }
}

impl<Pairs: FromRequest, T> Future for Extracting<Pairs, T> {
    type Output = Result<T, Pairs::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.pairs.poll(cx).map_ok(*this.assemble)
    }
}

/// Gives the pairs a parameter's name, since a public impl cannot show a private field's type.
pub trait Named {
    type As;
    fn of(named: Self::As) -> Self;
}

impl<T> Named for T {
    type As = T;

    fn of(named: T) -> T {
        named
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __extract_actix {
    (
        impl [$($parameters:tt)*] for [$($this:tt)*] where [$($predicates:tt)*]
        { $($member:tt: $ty:ty,)* }
    ) => {
        impl<$($parameters)* __Pairs> $crate::__private::extract_actix::FromRequest for $($this)*
        where
            $($predicates)*
            $crate::__extract_actix!(@pairs $($ty,)*):
                $crate::__private::extract_actix::Named<As = __Pairs>,
            __Pairs: $crate::__private::extract_actix::FromRequest,
        {
            type Error = __Pairs::Error;
            type Future = $crate::__private::extract_actix::Extracting<__Pairs, Self>;

            #[inline]
            fn from_request(
                __request: &$crate::__private::extract_actix::HttpRequest,
                __payload: &mut $crate::__private::extract_actix::Payload,
            ) -> Self::Future {
                $crate::__private::extract_actix::extract(__request, __payload, |__pairs| {
                    let __rest: $crate::__extract_actix!(@pairs $($ty,)*) =
                        $crate::__private::extract_actix::Named::of(__pairs);
                    $crate::__extract_actix!(@assemble __rest [] $($member)*)
                })
            }
        }
    };
    (@pairs) => { () };
    (@pairs $last:ty,) => { $last };
    (@pairs $ty:ty, $($rest:ty,)*) => { ($ty, $crate::__extract_actix!(@pairs $($rest,)*)) };
    (@assemble $pairs:ident [$($done:tt)*] $last:tt) => {
        $crate::__extract_actix!(@assemble $pairs [$($done)* $last $pairs])
    };
    // Each round of this rule has a `__value` of its own.
    (@assemble $pairs:ident [$($done:tt)*] $member:tt $($rest:tt)*) => {{
        let (__value, $pairs) = $pairs;
        $crate::__extract_actix!(@assemble $pairs [$($done)* $member __value] $($rest)*)
    }};
    (@assemble $pairs:ident [$($member:tt $value:ident)*]) => {
        Self { $($member: $value,)* }
    };
}
