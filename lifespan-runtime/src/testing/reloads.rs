//! The sweep's runs that reload: one with no fault, and one for each fault in each acquire.

use std::fmt;
use std::sync::mpsc;

use super::fault::{Fault, find, gave_up};
use crate::builder::Builder;
use crate::plan::{OnChange, Plan, Role};
use crate::report::{Action, Event, FailureKind, Health, Phase, Status};
use crate::state::{Handle, Lifespan};

#[derive(Clone, Copy)]
pub(super) struct Case<'p> {
    plan: &'p Plan,
    /// With the path of the field whose acquire it replaces.
    fault: Option<(&'p str, Fault)>,
}

pub(super) fn cases<'p>(plan: &'p Plan, health: &Health) -> Vec<Case<'p>> {
    if !plan.can_reload() {
        return Vec::new();
    }
    let reached = plan.declared().map(|(_, field)| field).filter(|field| {
        matches!(field.role, Role::Resource)
            && (field.keys.reloads || field.keys.on_change == Some(OnChange::Rebuild))
            && health.status(&field.path) != Some(Status::Off)
    });
    // A reload shares its `timeout` with the start, so a hang in it cannot be cut short.
    let faults = reached
        .flat_map(|field| [Fault::Error, Fault::Panic].map(|it| Some((field.path.as_str(), it))));
    [None].into_iter().chain(faults).map(|fault| Case { plan, fault }).collect()
}

impl Case<'_> {
    /// `usual` is the health of a run with no fault.
    pub(super) async fn check<A: Lifespan>(
        self,
        mut builder: Builder<A>,
        usual: &Health,
    ) -> Result<(), String> {
        if let Some((path, fault)) = self.fault {
            let Ok((_, steps)) = find(&mut builder, path, Action::Acquire) else { return Ok(()) };
            steps.fault_in_reload = Some(fault.functions().0);
            // Every new value counts as a change, or the reload would end at one that is equal.
            for steps in builder.injected.changed.iter_mut().flat_map(|(_, steps)| steps) {
                (steps.equal, steps.same_parts) = (None, None);
            }
        }
        // A service survives the failed release of a value that it has discarded, so no `Err` has it.
        let (found, findings) = mpsc::channel();
        let builder = builder.on_event(move |event| {
            if let Event::Setback { failure, .. } = event
                && matches!(failure.action(), Action::Release | Action::Defer)
            {
                let _ = found.send(failure.to_string());
            }
        });

        let ended = builder.scope(async |app| self.reload(app, usual).await).await;
        let mut findings = Vec::from_iter(findings.try_iter());
        match ended {
            Ok(while_running) => findings.extend(while_running),
            Err(error) if error.failures().iter().all(gave_up) => {}
            Err(error) => findings.push(error.to_string()),
        }
        if findings.is_empty() { Ok(()) } else { Err(findings.join("\n")) }
    }

    /// Gives what is wrong after the reload.
    async fn reload<A: Lifespan>(self, app: Handle<'_, A>, usual: &Health) -> Vec<String> {
        let Err(error) = Handle::link(&app).reload().await else { return Vec::new() };
        let (failure, health) = (&error.failures()[0], Handle::health(&app).await);
        if health.phase() != Phase::Ready || failure.kind() == FailureKind::Cancelled {
            // The struct has stopped itself.
            return Vec::new();
        }
        let is_expected = |(path, _)| failure.field() == Some(path) || gave_up(failure);
        if !self.fault.is_some_and(is_expected) {
            return vec![error.to_string()];
        }

        let resources = self.plan.declared().filter(|(_, it)| matches!(it.role, Role::Resource));
        let paths = resources.map(|(_, field)| field.path.as_str());
        let is_harmed = |path: &&str| match health.status(path) {
            _ if usual.status(path) != Some(Status::Up) => false,
            // The field at which a reload fails shows as degraded, though its old value is sound.
            Some(Status::Degraded) => failure.field() != Some(path),
            status => status != Some(Status::Up),
        };
        let describe = |path| {
            format!(
                "the old value of `{path}` no longer passes its `check`. Does a new value's \
                 `acquire` or `release` touch something that the old one uses?"
            )
        };
        paths.filter(is_harmed).map(describe).collect()
    }
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fault {
            Some((path, fault)) => {
                write!(f, "a reload with `Fault::{fault:?}` in the acquire of `{path}`")
            }
            None => f.write_str("a reload with no fault"),
        }
    }
}
