//! The values of `when`, `timeout`, `retry` and the like. A mention is a reference, so each of
//! these takes one as well.

use std::time::Duration;

use super::Fallible;
use crate::step::Retry;

pub use self::{
    timeout as check_timeout, timeout as every, timeout as first_after, timeout as jitter,
    timeout as reload_every, timeout as release_timeout,
};

pub fn when(value: impl Condition) -> Fallible<bool> {
    Ok(value.get())
}

pub fn timeout(value: impl Time) -> Fallible<Duration> {
    Ok(value.get())
}

#[cfg(feature = "cron")]
pub fn at(value: &impl Text) -> Fallible<std::sync::Arc<lifespan_cron::Pattern>> {
    Ok(lifespan_cron::Pattern::parse(value.get())?.into())
}

#[cfg(feature = "cron")]
pub fn zone(value: &impl Text) -> Fallible<lifespan_cron::Zone> {
    Ok(lifespan_cron::Zone::parse(value.get())?)
}

pub fn retry(value: impl Attempts) -> Fallible<Retry> {
    value.get()
}

pub fn workers(value: impl Count) -> Fallible<usize> {
    value.get("workers")
}

#[diagnostic::on_unimplemented(
    message = "`when` must be a `bool`, but this is `{Self}`",
    label = "not a `bool`",
    note = "for an `Option`, write `.is_some()`"
)]
pub trait Condition: Copy {
    fn get(self) -> bool;
}

#[diagnostic::on_unimplemented(
    message = "expected a `Duration`, but this is `{Self}`",
    label = "not a `Duration`",
    note = "write a string literal such as \"10s\", or `Duration::from_secs(..)`"
)]
pub trait Time: Copy {
    fn get(self) -> Duration;
}

#[diagnostic::on_unimplemented(
    message = "`retry` must be an integer or a `lifespan::Retry`, but this is `{Self}`",
    label = "not a number of attempts",
    note = "write `retry = 3`, or `retry = Retry::times(3).max_delay(..)`"
)]
pub trait Attempts: Copy {
    fn get(self) -> Fallible<Retry>;
}

#[diagnostic::on_unimplemented(
    message = "`workers` must be an integer, but this is `{Self}`",
    label = "not a number of workers"
)]
pub trait Count: Copy {
    fn get(self, key: &str) -> Fallible<usize>;
}

#[diagnostic::on_unimplemented(
    message = "`at` and `zone` must be text, but this is `{Self}`",
    label = "not a `&str` or a `String`",
    note = "write `at = \"0 3 * * *\"`, or `zone = \"Europe/Berlin\"`"
)]
pub trait Text {
    fn get(&self) -> &str;
}

#[diagnostic::do_not_recommend]
impl<T: AsRef<str>> Text for T {
    fn get(&self) -> &str {
        self.as_ref()
    }
}

macro_rules! by_value_and_reference {
    ($($name:ident for $ty:ty: |$value:ident $(, $key:ident)?| -> $output:ty $body:block)*) => {$(
        #[diagnostic::do_not_recommend]
        impl $name for $ty {
            fn get(self $(, $key: &str)?) -> $output {
                let $value = self;
                $body
            }
        }

        #[diagnostic::do_not_recommend]
        impl $name for &$ty {
            fn get(self $(, $key: &str)?) -> $output {
                <$ty as $name>::get(*self $(, $key)?)
            }
        }
    )*};
}

by_value_and_reference! {
    Condition for bool: |value| -> bool { value }
    Time for Duration: |value| -> Duration { value }
    Attempts for Retry: |value| -> Fallible<Retry> { Ok(value) }
    Count for std::num::NonZeroUsize: |value, _key| -> Fallible<usize> { Ok(value.get()) }
}

macro_rules! integers {
    ($($ty:ty)*) => {by_value_and_reference! {$(
        Count for $ty: |value, key| -> Fallible<usize> {
            usize::try_from(value).map_err(|_| format!("`{key}` cannot be {value}").into())
        }
        Attempts for $ty: |value| -> Fallible<Retry> {
            Ok(Retry::times(u32::try_from(Count::get(value, "retry")?).unwrap_or(u32::MAX)))
        }
    )*}};
}

integers!(u8 u16 u32 u64 usize i32 i64);
