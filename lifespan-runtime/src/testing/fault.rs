//! Injects a fault by swapping one function of the plan, so the engine needs no seam for it.

use std::future::pending;
use std::panic::resume_unwind;

use crate::builder::Builder;
use crate::plan::{Field, Plan, Role};
use crate::report::{Action, BoxError, Failure, FailureKind};
use crate::state::Lifespan;
use crate::step::{Code, Release, Steps};

/// What happens in place of a step's expression; see [`Inject`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It gives an error.
    Error,
    /// It panics.
    Panic,
    /// It never ends, until its time limit or the stop's deadline cancels it.
    Hang,
}

/// Gives every builder an [`inject`](Self::inject) method.
///
/// ```
/// use lifespan::testing::{Fault, Inject};
/// use lifespan::{Action, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = Vec::new(), on_error = degrade)]
///     cache: Option<Vec<String>>,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let builder = App::builder().inject("cache", Action::Acquire, Fault::Error);
/// builder.scope(async |app| assert!(app.cache().is_none())).await
/// # }
/// ```
pub trait Inject<A: Lifespan>: Into<Builder<A>> {
    /// Makes `fault` happen each time that `step` comes to `action`, whose expression does not run.
    ///
    /// `step` is a field's name, or its path in a mounted child: `billing.db`. `action` is
    /// [`Acquire`](Action::Acquire), [`Check`](Action::Check), [`Run`](Action::Run),
    /// [`Drain`](Action::Drain) or [`Release`](Action::Release). The step's other keys, such as
    /// `retry` and `timeout`, apply as they would to a real fault, and a value whose release is
    /// replaced is still dropped.
    ///
    /// # Panics
    ///
    /// If there is no such step, if it has no such expression, or if this builder replaces it or
    /// leaves it out. If a child's builder does that, the call that starts the lifespan panics. An
    /// `Err` would let a test that expects a failure pass for the wrong reason.
    #[track_caller]
    fn inject(self, step: &str, action: Action, fault: Fault) -> Builder<A> {
        let mut builder = self.into();
        match find(&mut builder, step.trim(), action) {
            Ok((field, steps)) => fault.replace(field, steps, action),
            Err(mistake) => panic!("{mistake}"),
        }
        builder.injected.paths.push(step.trim().to_owned());
        builder
    }
}

impl<A: Lifespan, B: Into<Builder<A>>> Inject<A> for B {}

/// The field in the builder's own copy of the plan, or why the fault could never happen.
pub(super) fn find<'b, A: Lifespan>(
    builder: &'b mut Builder<A>,
    path: &str,
    action: Action,
) -> Result<(&'b mut Field, &'b mut Steps), String> {
    let (plan, steps) = builder.injected.changed.get_or_insert_with(|| Plan::new(A::table()));
    let Some((id, field)) = plan.declared().find(|(_, field)| field.path == path) else {
        let paths: Vec<_> = plan.declared().map(|(_, field)| field.path.as_str()).collect();
        return Err(format!("`{}` has no step `{path}`; its steps are {paths:?}", plan.name()));
    };
    let known = actions(field, &steps[id]);
    if !known.contains(&action) {
        return Err(format!("`{path}` has no {action:?} to replace; it has {known:?}"));
    }
    let mut given = builder.given.values.iter().map(|(field, _)| plan.scopes[0].values[*field]);
    if given.any(|value| plan.field_of(value) == id) {
        return Err(format!("the builder replaces `{path}`, so its {action:?} would not run"));
    }
    if action == Action::Run && builder.given.without_tasks {
        return Err(format!("the builder is `without_tasks`, so `{path}` would not run"));
    }
    Ok((&mut plan.fields[id], &mut steps[id]))
}

/// What the field has an expression for.
pub(super) fn actions(field: &Field, steps: &Steps) -> Vec<Action> {
    let start = if matches!(field.role, Role::Task) { Action::Run } else { Action::Acquire };
    let actions = [
        steps.start.map(|_| start),
        steps.check.map(|_| Action::Check),
        steps.drain.map(|_| Action::Drain),
        steps.release.map(|_| Action::Release),
    ];
    actions.into_iter().flatten().collect()
}

/// Whether a step has only given an error, which is a fair answer to a fault in another step.
pub(super) fn gave_up(failure: &Failure) -> bool {
    matches!(failure.action(), Action::Acquire | Action::Check | Action::Run)
        && failure.kind() == FailureKind::Error
}

/// A plan holds plain functions, so each fault needs a pair of its own. Like the expressions that
/// they stand for, they own their arguments until they end.
macro_rules! functions {
    ($fault:expr) => {
        (
            Code::Async(|_, args| {
                Box::pin(async move {
                    let _args = args;
                    $fault.happen().await
                })
            }),
            Release::Async(|deps, mut args| {
                Box::pin(async move {
                    let _value = args.own.take();
                    let _deps = deps;
                    args.finish($fault.happen()).await;
                })
            }),
        )
    };
}

impl Fault {
    pub(super) fn replace(self, field: &mut Field, steps: &mut Steps, action: Action) {
        let (code, release) = self.functions();
        match action {
            Action::Check => steps.check = Some(code),
            Action::Drain => steps.drain = Some(code),
            Action::Release => steps.release = Some(release),
            _ => steps.start = Some(code),
        }
        // The stop cancels a task that does not mention `stop` at once, so its hang would go
        // unnoticed.
        field.keys.mentions_stop |= action == Action::Run;
    }

    pub(super) fn functions(self) -> (Code, Release) {
        match self {
            Self::Error => functions!(Self::Error),
            Self::Panic => functions!(Self::Panic),
            Self::Hang => functions!(Self::Hang),
        }
    }

    async fn happen<T>(self) -> Result<T, BoxError> {
        match self {
            Self::Error => Err("injected error".into()),
            // Unlike `panic!`, this prints nothing.
            Self::Panic => resume_unwind(Box::new("injected panic")),
            Self::Hang => pending().await,
        }
    }
}
