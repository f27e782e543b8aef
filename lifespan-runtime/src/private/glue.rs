//! What generated code does that is the same for every struct. Here it is type-checked once,
//! rather than at each edit of the user's crate.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};

use super::Draft;
use super::expect::BuilderOf;
use crate::builder::Builder;
use crate::per_request::{Outcome, RequestHead};
use crate::plan::Plan;
use crate::report::BoxError;
use crate::state::{Handle, Lifespan, Origin};
use crate::step::{Args, Deps, Generation, Given, Output, Steps, Table, Value};

/// The result of an expression, whose `?` converts any error to a `BoxError`.
pub type Fallible<T> = Result<T, BoxError>;

/// Has every function with a bound on a field's type. Generated code names it only through
/// [`AfterChecks`](super::AfterChecks).
pub struct Glue;

/// Running an expression. `erase` is `unit`, `stored`, `moved` or the like, from the next block.
impl Glue {
    pub fn ok<T>(value: T) -> Fallible<T> {
        Ok(value)
    }

    pub fn future<'f, T: 'f>(
        erase: fn(T) -> Option<Value>,
        expression: impl Future<Output = Fallible<T>> + Send + 'f,
    ) -> BoxFuture<'f, Output> {
        expression.map_ok(erase).boxed()
    }

    pub fn call<T>(
        erase: fn(T) -> Option<Value>,
        expression: impl FnOnce() -> Fallible<T>,
    ) -> Output {
        expression().map(erase)
    }

    pub fn release(release: impl Future<Output = ()> + Send + 'static) -> BoxFuture<'static, ()> {
        release.boxed()
    }

    pub fn finish(
        args: Args<'static>,
        release: impl Future<Output = Fallible<()>>,
    ) -> impl Future<Output = ()> {
        args.finish(release)
    }

    /// Under `blocking`. In a closure, an `.await` that a macro hides still does not compile.
    pub async fn at_once(expression: impl FnOnce() -> Fallible<()>) -> Fallible<()> {
        expression()
    }

    pub fn child<A: Lifespan>(builder: impl BuilderOf<A>) -> Fallible<Builder<A>> {
        Ok(builder.into())
    }
}

/// Turning what an expression gives into what the engine stores.
impl Glue {
    pub fn unit((): ()) -> Option<Value> {
        None
    }

    pub fn stored<T: Send + 'static>(value: T) -> Option<Value> {
        Some(Box::new(value))
    }

    pub fn stored_option<T: Send + 'static>(value: Option<T>) -> Option<Value> {
        value.and_then(Self::stored)
    }

    /// A value that is taken and never borrowed waits in a `Mutex`, so that it need not be `Sync`.
    pub fn moved<T: Send + 'static>(value: T) -> Option<Value> {
        Self::stored(Mutex::new(value))
    }

    pub fn moved_option<T: Send + 'static>(value: Option<T>) -> Option<Value> {
        value.and_then(Self::moved)
    }

    pub fn unwrap_moved<T>(value: Mutex<T>) -> T {
        value.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mounted<A: Lifespan>(builder: Builder<A>) -> Option<Value> {
        assert!(
            builder.injected.changed.is_none(),
            "inject a child's fault on the outermost builder, by its path: `child.field`"
        );
        Some(Box::new(builder.into_child()))
    }
}

/// The struct as a whole.
impl Glue {
    pub fn table<A: Lifespan>(
        name: &'static str,
        concurrent: bool,
        has_drop: bool,
        drafts: &[fn() -> Draft],
        assemble: fn(&Deps) -> Value,
    ) -> Table {
        let fields = drafts.iter().map(|draft| draft().0);
        Table { fields: fields.collect(), has_drop, ..table::<A>(name, concurrent, assemble) }
    }

    pub const fn scopes<A: Lifespan>() -> usize {
        A::SCOPES
    }

    pub const fn replaceable<A: Lifespan>() -> bool {
        A::REPLACEABLE
    }

    pub const fn reloads<A: Lifespan>() -> bool {
        A::RELOADS
    }

    /// In a constant, this is a compile error at the call.
    #[track_caller]
    pub const fn refuse_if(is_mistake: bool, message: &'static str) {
        assert!(!is_mistake, "{}", message);
    }

    /// Replaces the field at `index`.
    pub fn with<A>(mut builder: Builder<A>, index: usize, value: Option<Value>) -> Builder<A> {
        builder.given.values.push((index, value));
        builder
    }
}

/// A mention names its field's type through a constant that stands at that field.
impl Deps {
    pub fn mention<T: 'static>(&self, _: PhantomData<T>, position: usize) -> &T {
        self.get(position)
    }

    pub fn optional_mention<T: 'static>(&self, _: PhantomData<T>, position: usize) -> Option<&T> {
        self.optional(position)
    }
}

/// The names that higher layers supply.
impl Args<'_> {
    /// The borrow of `Deps` is the handle's scope.
    pub fn app<'d, A: Lifespan>(&mut self, _scope: &'d Deps) -> Handle<'d, A> {
        let (origin, generation): (Origin, Arc<Generation>) = self.supplied();
        Handle::lease(origin, &generation).expect("a task ends before any release")
    }

    #[cfg_attr(not(feature = "_http"), expect(unreachable_code, reason = "there are no requests"))]
    pub fn request(&mut self) -> Box<RequestHead> {
        Box::new(self.supplied())
    }

    pub fn outcome(&mut self) -> Outcome {
        self.supplied()
    }
}

/// Stands for a value in code that is only type-checked.
pub fn any<T>() -> T {
    unreachable!("generated code never gets here")
}

/// A table with no fields yet.
pub fn table<A: Lifespan>(
    name: &'static str,
    concurrent: bool,
    assemble: fn(&Deps) -> Value,
) -> Table {
    let type_id = std::any::TypeId::of::<A>();
    let code = Steps { assemble: Some(assemble), ..Steps::new::<A>() };
    Table { type_id, name, concurrent, has_drop: false, fields: Vec::new(), code }
}

/// The builder that `inputs` start.
pub fn builder<A: Lifespan>(inputs: Vec<(usize, Option<Value>)>) -> Builder<A> {
    Builder::new(Given { values: inputs, ..Given::default() })
}

/// What `A::plan()` returns.
pub fn plan<A: Lifespan>() -> Plan {
    Plan::new(A::table()).0
}
