//! The parts of a table and of its functions that are the same for every struct. Here they are
//! type-checked once, rather than at each edit of the user's crate.

use std::sync::{Mutex, PoisonError};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};

use super::expect::IsTask;
use crate::plan::{Args, Given, Kind, Output, Step, Table, Value};
use crate::state::{Deps, empty_cell};
use crate::{BoxError, Builder, Lifespan, Plan, Task};

/// What an expression gives, once `?` has had its say.
pub type Fallible<T> = Result<T, BoxError>;

pub fn ok<T>(value: T) -> Fallible<T> {
    Ok(value)
}

/// Stands for a value in code that is only type-checked.
pub fn any<T>() -> T {
    unreachable!("generated code never gets here")
}

pub fn future<'f, T: 'f>(
    erase: fn(T) -> Option<Value>,
    expression: impl Future<Output = Fallible<T>> + Send + 'f,
) -> BoxFuture<'f, Output> {
    expression.map_ok(erase).boxed()
}

pub fn call<T>(erase: fn(T) -> Option<Value>, expression: impl FnOnce() -> Fallible<T>) -> Output {
    expression().map(erase)
}

pub fn finish(
    args: Args<'static>,
    release: impl Future<Output = Fallible<()>>,
) -> impl Future<Output = ()> {
    args.finish(release)
}

pub fn unwrap_moved<T>(value: Mutex<T>) -> T {
    value.into_inner().unwrap_or_else(PoisonError::into_inner)
}

pub fn table<A: Lifespan>(
    name: &'static str,
    concurrent: bool,
    assemble: fn(&Deps) -> Value,
) -> Table {
    Table {
        type_id: std::any::TypeId::of::<A>(),
        name,
        concurrent,
        steps: Vec::with_capacity(A::FIELDS),
        cell: empty_cell::<A>,
        assemble,
    }
}

pub fn assembled<A: Lifespan>(state: A) -> Value {
    Box::new(state)
}

pub fn push(table: &mut Table, step: Step) {
    table.steps.push(step);
}

impl Step {
    pub fn task<T: IsTask>(name: &'static str) -> Self {
        Self::new::<Task>(name, Kind::Task)
    }

    pub fn mount<A: Lifespan>(name: &'static str) -> Self {
        Self::new::<()>(name, Kind::Mount(Box::new(A::table())))
    }
}

/// The builder that `inputs` start.
pub fn builder<A: Lifespan>(inputs: Vec<(usize, Option<Value>)>) -> Builder<A> {
    Builder::new(Given { values: inputs, without_tasks: false })
}

/// Replaces the field at `index`.
pub fn replace<A: Lifespan>(builder: &mut Builder<A>, index: usize, value: Option<Value>) {
    builder.given.values.push((index, value));
}

/// The value of a mount's `with`.
pub fn mount<A: Lifespan>(builder: Builder<A>) -> Option<Value> {
    assert!(
        builder.faulty_plan.is_none(),
        "inject a child's fault on the outermost builder, by its path: `child.field`"
    );
    Some(Box::new(builder.given))
}

/// What `A::plan()` returns.
pub fn plan<A: Lifespan>() -> Plan {
    Plan::new(A::table())
}
