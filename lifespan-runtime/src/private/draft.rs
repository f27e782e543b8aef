//! Fills in one field's [`Step`]. Each expression is a closure, whose signature is written here
//! once instead of being generated for every field.

use futures_util::future::BoxFuture;

use super::Glue;
use crate::plan::{Args, Code, Kind, Output, Release, Step};
use crate::state::Deps;
use crate::{Lifespan, Task};

pub struct Draft(pub(super) Step);

type Async = for<'step> fn(&'step Deps, Args<'step>) -> BoxFuture<'step, Output>;
type Blocking = fn(&Deps, Args<'static>) -> Output;

impl Glue {
    pub fn input<T: Send + Sync + 'static>(name: &'static str) -> Draft {
        Draft(Step::new::<T>(name, Kind::Input))
    }

    pub fn resource<T: Send + Sync + 'static>(name: &'static str) -> Draft {
        Draft(Step::new::<T>(name, Kind::Resource))
    }

    pub fn task(name: &'static str) -> Draft {
        Draft(Step::new::<Task>(name, Kind::Task))
    }

    pub fn hook(name: &'static str) -> Draft {
        Draft(Step::new::<()>(name, Kind::Hook))
    }

    pub fn mount<A: Lifespan>(name: &'static str) -> Draft {
        Draft(Step::new::<()>(name, Kind::Mount(Box::new(A::table()))))
    }

    pub fn per_request(name: &'static str) -> Draft {
        Draft(Step::new::<()>(name, Kind::PerRequest))
    }
}

macro_rules! setters {
    ($($method:ident($($argument:ident: $ty:ty)?) { $field:ident = $value:expr })*) => {$(
        pub fn $method(mut self $(, $argument: $ty)?) -> Self {
            self.0.$field = $value;
            self
        }
    )*};
}

impl Draft {
    setters! {
        mentions(fields: &'static [usize]) { mentions = fields }
        after(fields: &'static [usize]) { after = fields }
        takes(fields: &'static [usize]) { takes = fields }
        recovers() { recovers = true }
        once() { once = true }
        mentions_stop() { mentions_stop = true }
        mentions_app() { mentions_app = true }
        mentions_request() { mentions_request = true }
        options(code: Async) { options = Some(Code::Async(code)) }
        start(code: Async) { start = Some(Code::Async(code)) }
        start_blocking(code: Blocking) { start = Some(Code::Blocking(code)) }
        check(code: Async) { check = Some(Code::Async(code)) }
        check_blocking(code: Blocking) { check = Some(Code::Blocking(code)) }
        release(code: fn(Deps, Args<'static>) -> BoxFuture<'static, ()>) {
            release = Some(Release::Async(code))
        }
        release_blocking(code: fn(Deps, Args<'static>) -> BoxFuture<'static, ()>) {
            release = Some(Release::Blocking(code))
        }
    }
}
