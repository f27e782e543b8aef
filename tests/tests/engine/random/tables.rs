//! What the macro would emit for a case.
//!
//! A table holds plain functions, so these find their step by its path, and their world by its runtime.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::pending;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use lifespan::__private::{
    self, Args, Code, Declared, Deps, Given, Keys, Kind, OnError, Options, Output, Release, Steps,
    Table, expect, setting,
};
use lifespan::{BoxError, Builder, Claim, Handle, Lifespan, Retry, Stop, Task, WallClock};
use tokio::runtime;

use super::case::{Act, Answer, CALENDARS, Hold, Role, Schedule, Spec, Then, Worker};
use super::wait;
use super::world::{Job, Open, World};

/// The world that each runtime is playing.
static WORLDS: Mutex<BTreeMap<String, Arc<World>>> = Mutex::new(BTreeMap::new());

/// [`CALENDARS`], parsed once.
static PARSED: LazyLock<[Options; CALENDARS.len()]> = LazyLock::new(|| {
    CALENDARS.map(|(at, zone, _)| Options {
        at: Some(setting::at(&at).unwrap()),
        zone: zone.map(|zone| setting::zone(&zone).unwrap()),
        ..Options::default()
    })
});

thread_local!(static NEXT_TABLE: RefCell<Option<Arc<World>>> = const { RefCell::new(None) });

fn runtime_name() -> String {
    runtime::Handle::current().id().to_string()
}

/// Mounts the random struct, whose number of fields cannot be a constant.
pub struct Root;

/// Stands for every random struct.
pub struct Nested;

impl Lifespan for Root {
    const FIELDS: usize = 2;
    const SCOPES: usize = 0;

    fn table() -> Table {
        let world = NEXT_TABLE.with_borrow(Clone::clone).unwrap();
        let mut table = __private::table::<Self>("Root", false, |_| Box::new(Self));
        let ready = Code::Async(|_, _| {
            drop(current_world().begin(0, 0, Job::Ready));
            Box::pin(async { Ok(None) })
        });
        table.fields.push(step(&world, 0));
        let code = Steps { start: Some(ready), ..Steps::new::<Task>() };
        let keys = Keys { once: true, ..Keys::default() };
        table.fields.push(Declared { keys, ..Declared::new("ready", Kind::Task, code) });
        table
    }
}

impl Lifespan for Nested {
    const FIELDS: usize = 0;
    const SCOPES: usize = 0;

    fn table() -> Table {
        unreachable!("its parent's table holds it")
    }
}

pub fn builder(world: &Arc<World>) -> Builder<Root> {
    WORLDS.lock().unwrap().insert(runtime_name(), world.clone());
    NEXT_TABLE.set(Some(world.clone()));
    let clock = WallClock::at(SystemTime::UNIX_EPOCH + world.case.wall_clock);
    let builder = __private::builder::<Root>(Vec::new()).wall_clock(clock);
    if !world.case.drops_its_result() {
        return builder;
    }
    // The second timeline is that of the stop.
    let (world, mut timelines) = (world.clone(), 0);
    builder.on_timeline(move |_| {
        timelines += 1;
        if timelines == 2 {
            world.torn_down.notify_one();
        }
    })
}

fn step(world: &World, id: usize) -> Declared<Steps> {
    let steps = &world.case.steps;
    let spec = &steps[id];
    let name = format!("{}s{id}", if spec.underscored { "_" } else { "" }).leak();
    let siblings = spec.parent.map_or(&[][..], |parent| &steps[parent].fields);
    let indices = |ids: &[usize]| -> &'static [usize] {
        ids.iter().map(|id| siblings.binary_search(id).unwrap()).collect::<Vec<_>>().leak()
    };
    let holding = |kind| match spec.drop {
        Some(_) => Declared::new(name, kind, Steps::new::<Dropping>()),
        None => Declared::new(name, kind, Steps::new::<usize>()),
    };
    let plain = match spec.role {
        Role::Input => return holding(Kind::Input),
        Role::Resource => holding(Kind::Resource),
        Role::Hook => Declared::new(name, Kind::Hook, Steps::new::<()>()),
        Role::Task => Declared::new(name, Kind::Task, Steps::new::<Task>()),
        Role::Mount => {
            let mut table =
                __private::table::<Nested>("Nested", spec.concurrent, |_| Box::new(Nested));
            table.fields.extend(spec.fields.iter().map(|field| step(world, *field)));
            Declared::new(name, Kind::Mount(Box::new(table)), Steps::new::<()>())
        }
    };
    let (start, check, release) = match (spec.role, spec.blocking) {
        (Role::Task, _) => (Code::Async(run), None, None),
        (_, false) => (Code::Async(start), Some(Code::Async(check)), Some(Release::Async(release))),
        (_, true) => (
            Code::Blocking(|deps, _| start(deps, Args::default()).now_or_never().unwrap()),
            Some(Code::Blocking(|deps, _| check(deps, Args::default()).now_or_never().unwrap())),
            Some(Release::Blocking(blocking_release)),
        ),
    };
    let Schedule { interval, workers, restarts, skips, stops_early, asks_its_handle, .. } =
        spec.schedule;
    let has_options =
        spec.off || spec.degrades || spec.retries > 0 || interval.is_some() || workers.is_some();
    let code = Steps {
        options: has_options.then_some(Code::Async(options)),
        start: (spec.role == Role::Task || !spec.starts.is_empty()).then_some(start),
        check: spec.check.and(check),
        release: spec.release.and(release),
        claim: spec.schedule.is_claimed().then_some(Code::Async(claim)),
        drain: spec.drain.and(Some(Code::Async(drain))),
        ..plain.code
    };
    let keys = Keys {
        on_error: spec
            .degrades
            .then_some(OnError::Degrade)
            .or(restarts.then_some(OnError::Restart))
            .or(skips.then_some(OnError::Skip)),
        stops_early,
        mentions_stop: spec.mentions_stop(),
        mentions_app: spec.spawned.is_some() || spec.hold.is_some() || asks_its_handle,
        ..Keys::default()
    };
    let [mentions, after, takes] =
        [&spec.mentions, &spec.after, spec.takes.as_slice()].map(indices);
    Declared { mentions, after, takes, keys, code, ..plain }
}

fn current_world() -> Arc<World> {
    WORLDS.lock().unwrap()[&runtime_name()].clone()
}

/// One attempt of one step, or one run of one copy of a task.
#[derive(Clone)]
struct Actor {
    world: Arc<World>,
    id: usize,
    copy: usize,
    attempt: usize,
}

impl Actor {
    fn of(deps: &Deps) -> Self {
        let id = deps.path().rsplit('s').next().unwrap().parse().unwrap();
        Self { world: current_world(), id, copy: 0, attempt: 0 }
    }

    fn spec(&self) -> &Spec {
        &self.world.case.steps[self.id]
    }

    fn begin(&self, job: Job) -> Open {
        self.world.begin_in_copy(self.id, self.copy, self.attempt, job)
    }

    /// It remembers which attempt made it.
    fn value(&self) -> __private::Value {
        match self.spec().drop {
            Some(_) => Box::new(Dropping { maker: self.clone(), taken: false }),
            None => Box::new(self.attempt),
        }
    }

    /// Keeps the value of `take = [..]`, if there is one, for as long as the span is open.
    fn take(&self, args: &mut Args<'_>) -> Option<Open> {
        let mut value = self.spec().takes.and_then(|_| args.taken_optional::<Dropping>())?;
        value.taken = true;
        Some(value.maker.begin(Job::Taken))
    }

    async fn work(self, worker: Worker, stop: Option<Stop>) -> Result<(), BoxError> {
        let told = async {
            match stop {
                Some(stop) => stop.await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            died = self.begin(Job::Run).perform(worker.run) => died,
            () = told => self.begin(Job::Stop).perform(worker.stop.unwrap()).await,
        }
    }
}

impl Claim for Actor {
    async fn claim(&self, _: &str, instant: SystemTime) -> Result<bool, BoxError> {
        let question = self.world.count(self.id, Job::Claim);
        let Answer { act, grants } = self.spec().schedule.answer(question);
        let span = self.world.begin(self.id, question, Job::Claim);
        span.asking_for(instant.duration_since(SystemTime::UNIX_EPOCH)?).perform(act).await?;
        Ok(grants)
    }
}

struct Dropping {
    maker: Actor,
    taken: bool,
}

impl Drop for Dropping {
    fn drop(&mut self) {
        if !self.taken {
            let _ = self.maker.begin(Job::Drop).conclude(self.maker.spec().drop.unwrap());
        }
    }
}

fn options<'f>(deps: &'f Deps, _: Args<'f>) -> BoxFuture<'f, Output> {
    let actor = Actor::of(deps);
    // Without jitter to speak of, so that a seed plays the same way each time.
    let retry = Retry::times(actor.spec().retries as u32).max_delay(Duration::from_millis(1));
    let Schedule { interval, at, first_after, jitter, timeout, workers, .. } =
        actor.spec().schedule;
    let times = match at {
        Some(calendar) => PARSED[calendar].clone(),
        None => Options { every: interval, first_after, ..Options::default() },
    };
    let (off, retry) = (actor.spec().off, Some(retry));
    let options = Options { off, retry, jitter, timeout, workers, ..times };
    Box::pin(async { Ok(Some(Box::new(options) as _)) })
}

fn start<'f>(deps: &'f Deps, mut args: Args<'f>) -> BoxFuture<'f, Output> {
    Box::pin(async move {
        let actor = Actor::of(deps);
        let actor = Actor { attempt: actor.world.attempts(actor.id), ..actor };
        let (spec, _taken) = (actor.spec(), actor.take(&mut args));
        if spec.defer.is_some() || spec.worker.is_some() {
            let cx = args.cx();
            if let Some(act) = spec.defer {
                let actor = actor.clone();
                cx.defer(async move { actor.begin(Job::Defer).perform(act).await });
            }
            if let Some(worker) = spec.worker.filter(|_| actor.attempt <= 5) {
                cx.spawn(actor.clone().work(worker, Some(cx.stop())));
            }
        }
        let act = match spec.starts.get(actor.attempt) {
            Some(act) => *act,
            // Or a recovery whose check always fails would fill the record.
            None if actor.attempt > 5 => Act { takes: Duration::ZERO, then: Then::Hangs },
            None => Act::default(),
        };
        actor.begin(Job::Start).perform(act).await?;
        Ok(match spec.role {
            Role::Resource => Some(actor.value()),
            Role::Mount => Some(Box::new(inputs(&actor)) as _),
            _ => None,
        })
    })
}

fn inputs(mount: &Actor) -> Given {
    let fields = mount.spec().fields.iter().map(|&id| Actor { id, ..mount.clone() });
    let inputs = fields.enumerate().filter(|(_, field)| field.spec().role == Role::Input);
    let values = inputs.map(|(index, input)| (index, Some(input.value())));
    Given { values: values.collect(), ..Given::default() }
}

fn check<'f>(deps: &'f Deps, _: Args<'f>) -> BoxFuture<'f, Output> {
    Box::pin(async move {
        let actor = Actor::of(deps);
        let actor = Actor { attempt: actor.world.attempts(actor.id) - 1, ..actor };
        actor.begin(Job::Check).perform(actor.spec().check.unwrap()).await.map(|()| None)
    })
}

fn claim<'f>(deps: &'f Deps, mut args: Args<'f>) -> BoxFuture<'f, Output> {
    Box::pin(async move {
        let is_ours = expect::claim(&Actor::of(deps), &mut args).await?;
        Ok(Some(Box::new(is_ours) as _))
    })
}

fn drain<'f>(deps: &'f Deps, _: Args<'f>) -> BoxFuture<'f, Output> {
    Box::pin(async move {
        let actor = Actor::of(deps);
        actor.begin(Job::Drain).perform(actor.spec().drain.unwrap()).await.map(|()| None)
    })
}

fn release(deps: Deps, mut args: Args<'static>) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let actor = Actor::of(&deps);
        let own = actor.spec().drop.map(|_| args.own::<Dropping>());
        let attempt = own.as_ref().map(|own| own.maker.attempt).or_else(|| args.own_optional());
        let actor = Actor { attempt: attempt.unwrap_or(0), ..actor };
        let _deps = deps;
        args.finish(actor.begin(Job::Release).perform(actor.spec().release.unwrap())).await;
    })
}

fn blocking_release(deps: Deps, mut args: Args<'static>) -> BoxFuture<'static, ()> {
    let actor = Actor { attempt: args.own(), ..Actor::of(&deps) };
    Box::pin(args.finish(async move {
        let _deps = deps;
        actor.begin(Job::Release).conclude(actor.spec().release.unwrap())
    }))
}

fn run<'f>(deps: &'f Deps, mut args: Args<'f>) -> BoxFuture<'f, Output> {
    Box::pin(async move {
        let actor = Actor::of(deps);
        let (copy, attempt) = actor.world.next_run(actor.id);
        let actor = Actor { copy, attempt, ..actor };
        let Spec { worker, spawned, hold, ref schedule, .. } = *actor.spec();
        let _taken = actor.take(&mut args);
        let mut stop = actor.spec().mentions_stop().then(|| args.stop());
        if spawned.is_some() || hold.is_some() || schedule.asks_its_handle {
            let app = args.app(deps);
            leave_the_scope(&actor, &app, spawned, hold.filter(|_| attempt == 0));
            stop = stop.or_else(|| schedule.asks_its_handle.then(|| Handle::stopping(&app)));
        }
        let mut worker = worker.unwrap();
        worker.run = *schedule.first_runs.get(copy + attempt).unwrap_or(&worker.run);
        actor.work(worker, stop).await.map(|()| None)
    })
}

fn leave_the_scope(task: &Actor, app: &Handle<'_, Nested>, work: Option<Act>, hold: Option<Hold>) {
    if let Some(act) = work {
        let (span, task) = (task.begin(Job::Spawned), task.clone());
        Handle::spawn(app, async move |app| {
            Handle::stopping(&app).await;
            drop(task.begin(Job::SpawnedTold));
            span.perform(act).await
        });
    }
    let Some(hold) = hold else { return };
    let (held, span) = (Handle::hold(app), task.begin(Job::Hold));
    match hold {
        Hold::Overstays => task.world.keep(held, span),
        Hold::Brief => drop(tokio::spawn(async move {
            wait(Duration::from_millis(2)).await;
            drop((span, held));
        })),
    }
}
