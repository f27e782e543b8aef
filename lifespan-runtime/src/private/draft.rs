//! Fills in one field's entry in the table. Each expression is a closure, whose signature is written
//! here once instead of being generated for every field.

use futures_util::future::BoxFuture;

use super::Glue;
use crate::plan::{Declared, Kind, OnChange, OnError};
use crate::state::Lifespan;
use crate::step::{Args, Code, Deps, Output, Release, Steps, Task, empty_cell};

pub struct Draft(pub(super) Declared<Steps>);

pub(super) type Async = for<'step> fn(&'step Deps, Args<'step>) -> BoxFuture<'step, Output>;
pub(super) type Blocking = fn(&Deps, Args<'static>) -> Output;

impl Glue {
    pub fn input<T: Send + Sync + 'static>(name: &'static str) -> Draft {
        Draft(Declared::new(name, Kind::Input, Steps::new::<T>()))
    }

    pub fn resource<T: Send + Sync + 'static>(name: &'static str) -> Draft {
        Draft(Declared::new(name, Kind::Resource, Steps::new::<T>()))
    }

    pub fn task(name: &'static str) -> Draft {
        Draft(Declared::new(name, Kind::Task, Steps::new::<Task>()))
    }

    pub fn hook(name: &'static str) -> Draft {
        Draft(Declared::new(name, Kind::Hook, Steps::new::<()>()))
    }

    pub fn mount<A: Lifespan>(name: &'static str) -> Draft {
        Draft(Declared::new(name, Kind::Mount(Box::new(A::table())), Steps::new::<()>()))
    }

    pub fn shared_per_request<T: Send + Sync + 'static>(name: &'static str) -> Draft {
        let mut draft = Self::per_request(name);
        draft.0.code.shared_cell = Some(empty_cell::<T>);
        draft
    }

    pub fn per_request(name: &'static str) -> Draft {
        Draft(Declared::new(name, Kind::PerRequest, Steps::new::<()>()))
    }
}

macro_rules! setters {
    ($($method:ident($($argument:ident: $ty:ty)?) { $($field:ident).+ = $value:expr })*) => {$(
        pub fn $method(mut self $(, $argument: $ty)?) -> Self {
            self.0.$($field).+ = $value;
            self
        }
    )*};
}

impl Draft {
    setters! {
        mentions(fields: &'static [usize]) { mentions = fields }
        after(fields: &'static [usize]) { after = fields }
        takes(fields: &'static [usize]) { takes = fields }
        fixed(fields: &'static [usize]) { fixed = fields }
        degrades() { keys.on_error = Some(OnError::Degrade) }
        restarts() { keys.on_error = Some(OnError::Restart) }
        skips() { keys.on_error = Some(OnError::Skip) }
        rebuilds() { keys.on_change = Some(OnChange::Rebuild) }
        keeps() { keys.on_change = Some(OnChange::Keep) }
        reloads() { keys.reloads = true }
        plain() { keys.plain = true }
        equal(code: fn(&Deps, &Deps) -> bool) { code.equal = Some(code) }
        same_parts(code: fn(&Deps, &Deps, usize) -> bool) { code.same_parts = Some(code) }
        reload_on(code: Async) { code.reload_on = Some(Code::Async(code)) }
        once() { keys.once = true }
        stops_early() { keys.stops_early = true }
        claim(code: Async) { code.claim = Some(Code::Async(code)) }
        drain(code: Async) { code.drain = Some(Code::Async(code)) }
        drain_blocking(code: Blocking) { code.drain = Some(Code::Blocking(code)) }
        mentions_stop() { keys.mentions_stop = true }
        mentions_app() { keys.mentions_app = true }
        mentions_request() { keys.mentions_request = true }
        options(code: Async) { code.options = Some(Code::Async(code)) }
        start(code: Async) { code.start = Some(Code::Async(code)) }
        start_blocking(code: Blocking) { code.start = Some(Code::Blocking(code)) }
        check(code: Async) { code.check = Some(Code::Async(code)) }
        check_blocking(code: Blocking) { code.check = Some(Code::Blocking(code)) }
        release(code: fn(Deps, Args<'static>) -> BoxFuture<'static, ()>) {
            code.release = Some(Release::Async(code))
        }
        release_blocking(code: fn(Deps, Args<'static>) -> BoxFuture<'static, ()>) {
            code.release = Some(Release::Blocking(code))
        }
    }
}
