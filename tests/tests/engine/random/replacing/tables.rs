//! What the macro would emit for a case. Each struct's first field is the world, as an input that
//! every other field mentions first.

use std::cell::Cell;
use std::future::pending;
use std::marker::PhantomData;
use std::time::Duration;

use futures_util::future::BoxFuture;
use lifespan::__private::{
    self, Args, Code, Declared, Deps, Field, Given, Keys, Kind, OnChange, OnError, OptionalField,
    Options, Output, Release, Steps, Table,
};
use lifespan::{BoxError, Builder, Contains, Key, Lifespan, Retry, Stop, Task};

use super::super::case::Pace;
use super::case::{ROOT_FIELDS, Role};
use super::world::{Sight, Use, Value, Weather, World, show};

thread_local!(static NEXT_TABLE: Cell<Option<&'static World>> = const { Cell::new(None) });

/// Stands for the outermost struct, and for each that it mounts.
pub struct State(Vec<(usize, Holder)>);

enum Holder {
    Resource(OptionalField<Value>),
    Mount(Field<State>),
}

impl State {
    pub fn sight(&self) -> Sight {
        let of = |(id, holder): &(usize, Holder)| match holder {
            Holder::Resource(field) => vec![(*id, OptionalField::get(field).copied())],
            Holder::Mount(child) => child.sight(),
        };
        self.0.iter().flat_map(of).collect()
    }
}

impl Lifespan for State {
    const FIELDS: usize = 1 + ROOT_FIELDS;
    const SCOPES: usize = 0;
    const REPLACEABLE: bool = true;

    fn table() -> Table {
        table(NEXT_TABLE.get().unwrap(), None)
    }
}

impl Contains<Self> for State {
    const SCOPE: usize = 0;
}

/// The field of the outermost struct at `INDEX`, which holds a `V`.
pub struct At<const INDEX: usize, V>(PhantomData<V>);

impl<const INDEX: usize, V: Send + Sync + 'static> Key for At<INDEX, V> {
    type State = State;
    type Value = V;
    const INDEX: usize = INDEX;
    const REPLACEABLE: bool = true;
}

pub fn builder(world: &'static World) -> Builder<State> {
    NEXT_TABLE.set(Some(world));
    __private::builder(vec![(0, Some(Box::new(world)))])
}

fn table(world: &World, mount: Option<usize>) -> Table {
    let mut table = __private::table::<State>("Root", world.below(2) == 0, assemble);
    table.fields.push(Declared::new("world", Kind::Input, Steps::new::<&'static World>()));
    table.fields.extend(world.case.members(mount).map(|id| field(world, id)));
    table
}

fn field(world: &World, id: usize) -> Declared<Steps> {
    let spec = &world.case.fields[id];
    let (kind, code) = match spec.role {
        Role::Task => (Kind::Task, Steps { start: Some(Code::Async(run)), ..Steps::new::<Task>() }),
        Role::Mount => (
            Kind::Mount(Box::new(table(world, Some(id)))),
            Steps { start: Some(Code::Async(with)), ..Steps::new::<()>() },
        ),
        Role::Resource => (
            Kind::Resource,
            Steps {
                options: Some(Code::Async(options)),
                start: Some(Code::Async(acquire)),
                check: spec.checks.then_some(Code::Async(check)),
                release: (!spec.plain).then_some(Release::Async(release)),
                equal: spec.plain.then_some(equal),
                ..Steps::new::<Value>()
            },
        ),
    };
    let keys = Keys {
        on_error: spec
            .degrades
            .then_some(OnError::Degrade)
            .or(spec.restarts.then_some(OnError::Restart)),
        on_change: spec
            .rebuilds
            .then_some(OnChange::Rebuild)
            .or(spec.keeps.then_some(OnChange::Keep)),
        reloads: spec.reloads,
        plain: spec.plain,
        mentions_stop: spec.role == Role::Task,
        ..Keys::default()
    };
    let index = |id: &usize| 1 + world.case.members(spec.parent).position(|it| it == *id).unwrap();
    let mentions = Vec::from_iter([0].into_iter().chain(spec.mentions.iter().map(index))).leak();
    Declared { mentions, keys, ..Declared::new(format!("s{id}").leak(), kind, code) }
}

/// The field that `deps` are for, which is `None` for the outermost struct.
fn locate(deps: &Deps) -> (&'static World, Option<usize>) {
    (*deps.get(0), deps.path().rsplit('s').next().unwrap().parse().ok())
}

fn assemble(deps: &Deps) -> __private::Value {
    let (world, mount) = locate(deps);
    let holder = |(id, index): (usize, usize)| match world.case.fields[id].role {
        Role::Resource => Some((id, Holder::Resource(deps.optional_field(index)))),
        Role::Mount => Some((id, Holder::Mount(deps.field(index)))),
        Role::Task => None,
    };
    Box::new(State(world.case.members(mount).zip(1..).filter_map(holder).collect()))
}

/// The world, the step's field, and the values that it mentions.
fn look(deps: &Deps) -> (&'static World, usize, Sight) {
    let (world, Some(id)) = locate(deps) else { unreachable!("a step belongs to a field") };
    let of = |(&mention, position): (&usize, usize)| match world.case.fields[mention].role {
        Role::Mount => deps.get::<State>(position).sight(),
        _ => vec![(mention, deps.optional(position).copied())],
    };
    (world, id, world.case.fields[id].mentions.iter().zip(1..).flat_map(of).collect())
}

fn equal(old: &Deps, new: &Deps) -> bool {
    let [old, new] = [old, new].map(|deps| deps.optional::<Value>(0).map(|it| it.content));
    old == new
}

fn options<'f>(deps: &'f Deps, _: Args<'f>) -> BoxFuture<'f, Output> {
    let (world, id, _) = look(deps);
    let spec = &world.case.fields[id];
    let delay = Duration::from_millis(if world.case.pace == Pace::Timed { 400 } else { 1 });
    let retry = Some(Retry::times(spec.retries).max_delay(delay));
    let options = Options { retry, reload_every: spec.reload_every, ..Options::default() };
    Box::pin(async { Ok(Some(Box::new(options) as _)) })
}

fn with<'f>(deps: &'f Deps, _: Args<'f>) -> BoxFuture<'f, Output> {
    let (world, id, sight) = look(deps);
    world.ledger().given[id] = Some(sight);
    let given = Given { values: vec![(0, Some(Box::new(world) as _))], ..Given::default() };
    Box::pin(async { Ok(Some(Box::new(given) as _)) })
}

fn acquire<'f>(deps: &'f Deps, mut args: Args<'f>) -> BoxFuture<'f, Output> {
    Box::pin(async move {
        let ((world, id, sight), cx) = (look(deps), args.cx());
        let (spec, _used) = (&world.case.fields[id], world.borrow(&sight));
        for _ in 0..spec.helpers {
            cx.spawn(helper(world, id, world.borrow(&sight), cx.stop()));
        }
        world.step(id, "acquire", 1.0).await?;
        if spec.degrades && sight.iter().any(|(_, value)| value.is_none()) {
            return Err("it needs what is absent".into());
        }
        Ok(Some(Box::new(world.make(id, sight)) as _))
    })
}

async fn helper(world: &'static World, id: usize, _used: Use, stop: Stop) -> Result<(), BoxError> {
    let heals = world.case.fields[id].heals();
    let dies = async {
        loop {
            tokio::time::sleep(world.case.pace.moment()).await;
            if world.strikes(id, if heals { 1.0 } else { 0.05 }) {
                world.log(format!("a helper of s{id} dies"));
                world.ledger().may_stop_itself |= !heals;
                return if world.below(2) == 0 { Ok(()) } else { Err("it broke".into()) };
            } else if world.weather() == Weather::Calm {
                pending::<()>().await;
            }
        }
    };
    tokio::select! {
        biased;
        () = stop => Ok(()),
        died = dies => died,
    }
}

fn check<'f>(deps: &'f Deps, _: Args<'f>) -> BoxFuture<'f, Output> {
    Box::pin(async move {
        let (world, id, mut sight) = look(deps);
        let own: Value = *deps.get(1 + world.case.fields[id].mentions.len());
        sight.push((id, Some(own)));
        let _used = world.borrow(&sight);
        // Often enough for three failures in a row.
        let rate = if world.ledger().values[own.number].was_seen { 3.0 } else { 1.0 };
        world.step(id, "check", rate).await.map(|()| None)
    })
}

fn release(deps: Deps, mut args: Args<'static>) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let ((world, id, sight), own) = (look(&deps), args.own());
        let _deps = deps;
        let _used = (world.release(own), world.borrow(&sight));
        args.finish(world.step(id, "release", 1.0)).await;
    })
}

fn run<'f>(deps: &'f Deps, mut args: Args<'f>) -> BoxFuture<'f, Output> {
    Box::pin(async move {
        let (world, id, sight) = look(deps);
        world.log(format!("s{id} runs with {}", show(&sight)));
        let _used = world.reach(&sight);
        world.ledger().given[id] = Some(sight);
        args.stop().await;
        world.ledger().given[id] = None;
        world.step(id, "stop", 1.0).await.map(|()| None)
    })
}
