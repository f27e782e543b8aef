//! Every fault at every step, one run each.

use std::fmt;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::fault::{Fault, actions, find, gave_up};
use super::leaks::{GRACE, left_running};
use super::reloads;
use crate::builder::Builder;
use crate::plan::{Plan, Role};
use crate::report::{Action, Error, Failure, Health, Status};
use crate::state::{Handle, Lifespan};
use crate::step::{Args, Code, Deps, Options, Output, Steps, unbox};

/// The limit on an injected hang. Nothing is learned by waiting longer.
const MOMENT: Duration = Duration::from_millis(1);

/// Checks that the struct comes down cleanly, whichever of its steps goes wrong.
///
/// It starts and stops the lifespan once as it is. Then it does so once for each [`Fault`] in each
/// acquire, task and release, and for an error and a panic in each check, those of mounted children
/// included. Steps that are switched off or replaced, and per-request fields, are left out.
///
/// If it has reload keys, it is also reloaded: once as it is, and then with an error and a panic in
/// each acquire that a reload can reach.
///
/// A fault is not retried, and a hang is cut short, so there is no need for paused time.
/// All other steps keep their limits.
///
/// # Panics
///
/// At the first run in which something else goes wrong: a release, a clean-up or a helper fails,
/// a handle outlasts the stop, or another step panics or overruns. Another acquire, check or task
/// may give an error, as a producer does whose consumer has gone.
///
/// Also if an old value fails its `check` after a reload that failed, and if a run leaves tokio
/// tasks behind that have not ended a second later, as a bare `tokio::spawn` does.
///
/// ```
/// use lifespan::{Task, lifespan, testing};
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = String::from("lease"), release = println!("{lease} given back"))]
///     lease: String,
///     #[task(run = stop.await)]
///     worker: Task,
/// }
///
/// # #[tokio::main] async fn main() {
/// testing::assert_unwinds(App::builder).await;
/// # }
/// ```
pub async fn assert_unwinds<A: Lifespan, B: Into<Builder<A>>>(mut builder: impl FnMut() -> B) {
    let (plan, steps) = Plan::new(A::table());
    let name = plan.name();
    let first = builder().into().scope(async |app| Handle::health(&app).await);
    let (health, left_by_the_first) = left_running(GRACE, first).await;
    let health = health.unwrap_or_else(|error| panic!("`{name}` fails with no fault:\n{error}"));

    let mut builder = || builder().into();
    let all = cases(&plan, &steps, &health);

    if left_by_the_first > 0
        && let left @ 1.. = left_running(GRACE, builder().scope(async |_| ())).await.1
    {
        let hint = match last_step_to_spawn(&all, left, &mut builder).await {
            Some(path) => {
                format!("\nFewer are left if `{path}` does not run, so look at its code.")
            }
            None => String::new(),
        };
        panic!("`{name}` does not unwind with no fault:\n{}{hint}", outlive(left));
    }
    for case in &all {
        // A release that is replaced cannot end the tasks that the real one would.
        let may_leave_tasks = matches!(case.action, Action::Drain | Action::Release);
        assert_sound(name, case, may_leave_tasks, || case.check(builder())).await;
    }
    for case in reloads::cases(&plan, &health) {
        assert_sound(name, case, false, || case.check(builder(), &health)).await;
    }
}

/// Tasks must be left twice in a row to count. A client that outlives the runs, such as one in a
/// `static`, starts its own only once.
async fn assert_sound<F: Future<Output = Result<(), String>>>(
    name: &str,
    case: impl fmt::Display,
    may_leave_tasks: bool,
    mut run: impl FnMut() -> F,
) {
    let grace = if may_leave_tasks { Duration::ZERO } else { GRACE };
    for is_second in [false, true] {
        match left_running(grace, run()).await {
            (Err(why), _) => panic!("`{name}` does not unwind after {case}:\n{why}"),
            (Ok(()), left) if left == 0 || may_leave_tasks => return,
            (Ok(()), left) => {
                assert!(!is_second, "`{name}` does not unwind after {case}:\n{}", outlive(left));
            }
        }
    }
}

fn outlive(tasks: usize) -> String {
    format!(
        "{tasks} tokio task(s) that it started outlived it by {GRACE:?}. Start work with \
         `cx.spawn`, `Handle::spawn` or a `#[task]`, or end it in a `release`."
    )
}

/// Stable tokio only counts tasks, so this finds the last step without which fewer than `left` stay.
/// Steps before it have that effect too, since their failure keeps it from running.
async fn last_step_to_spawn<'p, A: Lifespan>(
    cases: &[Case<'p>],
    left: usize,
    mut builder: impl FnMut() -> Builder<A>,
) -> Option<&'p str> {
    // A task that hangs, unlike one that fails, lets the others run as usual.
    let leaves_out = |case: &&Case| {
        matches!(
            (case.action, case.fault),
            (Action::Acquire, Fault::Error) | (Action::Run, Fault::Hang)
        )
    };
    for case in cases.iter().rev().filter(leaves_out) {
        if let (Some(_), fewer) = left_running(GRACE / 4, case.run(builder())).await
            && fewer < left
        {
            return Some(case.path);
        }
    }
    None
}

fn cases<'p>(plan: &'p Plan, steps: &[Steps], health: &Health) -> Vec<Case<'p>> {
    let mut cases = Vec::new();
    for (id, field) in plan.declared() {
        if matches!(field.role, Role::PerRequest) || health.status(&field.path) == Some(Status::Off)
        {
            continue;
        }
        for action in actions(field, &steps[id]) {
            let faults = [Fault::Error, Fault::Panic, Fault::Hang];
            cases.extend(faults.map(|fault| Case { path: &field.path, action, fault }));
        }
    }
    // A check shares its limit with the acquire before it, so its hang cannot be cut short.
    cases.retain(|case| (case.action, case.fault) != (Action::Check, Fault::Hang));
    cases
}

struct Case<'p> {
    path: &'p str,
    action: Action,
    fault: Fault,
}

impl Case<'_> {
    async fn check<A: Lifespan>(&self, builder: Builder<A>) -> Result<(), String> {
        match self.run(builder).await {
            Some(Err(error)) if !error.failures().iter().all(|it| self.explains(it)) => {
                Err(error.to_string())
            }
            _ => Ok(()),
        }
    }

    /// Gives `None`, and starts nothing, if the builder leaves the step out.
    async fn run<A: Lifespan>(&self, mut builder: Builder<A>) -> Option<Result<(), Error>> {
        let (field, steps) = find(&mut builder, self.path, self.action).ok()?;
        self.fault.replace(field, steps, self.action);
        // The step is known to be switched on, so its `when` can go with its other settings.
        match (self.action, self.fault) {
            (Action::Acquire, Fault::Hang) => steps.options = Some(Code::Async(short_acquire)),
            (Action::Drain | Action::Release, Fault::Hang) => {
                steps.options = Some(Code::Async(short_release::<A>))
            }
            (Action::Drain | Action::Release, _) => {}
            _ => steps.options = None,
        }
        if self.action == Action::Run {
            // It waits for no other task, and its hang ends at its turn to stop.
            field.after.clear();
            field.keys.mentions_stop = false;
        }
        let stops = self.action == Action::Run && self.fault != Fault::Hang && !field.restarts();

        let body = async |app: Handle<'_, A>| {
            if stops {
                Handle::stopping(&app).await;
            }
        };
        Some(builder.scope(body).await)
    }

    /// Whether the failure is the fault itself, or a fair consequence of it.
    fn explains(&self, failure: &Failure) -> bool {
        let action = failure.action();
        // A release that hangs uses up the time of the field's helpers too.
        let injected = failure.field() == Some(self.path)
            && (action == self.action || self.fault == Fault::Hang);
        injected || gave_up(failure)
    }
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, action, fault } = self;
        write!(f, "`.inject({path:?}, Action::{action:?}, Fault::{fault:?})`")
    }
}

fn short_acquire<'f>(_: &'f Deps, _: Args<'f>) -> BoxFuture<'f, Output> {
    Box::pin(async {
        Ok(Some(Box::new(Options { timeout: Some(MOMENT), ..Options::default() }) as _))
    })
}

/// Keeps the step's other settings, without which its acquire may never succeed.
fn short_release<'f, A: Lifespan>(deps: &'f Deps, args: Args<'f>) -> BoxFuture<'f, Output> {
    let (plan, steps) = Plan::new(A::table());
    let written = plan.declared().find(|(_, field)| field.path == deps.path());
    let written = written.and_then(|(id, _)| steps[id].options);
    Box::pin(async move {
        let options = match written {
            Some(Code::Async(options)) => options(deps, args).await?.map(unbox),
            _ => None,
        };
        let options = Options { release_timeout: Some(MOMENT), ..options.unwrap_or_default() };
        Ok(Some(Box::new(options) as _))
    })
}
