//! Which fields need another value though nobody has asked for one, and when each is due.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::replacement::Replacement;
use crate::base::sync::Mutex;
use crate::engine::Engine;
use crate::engine::record::ValueHealth;
use crate::report::FieldId;

/// A value that is lost this soon after its healing makes the next backoff start one step higher.
/// Otherwise a server that accepts and hangs up would be called ten times a second.
const SHORT_LIVED: Duration = Duration::from_secs(5);

/// How long an attempt at an optional field may keep a required one waiting.
const GIVES_WAY_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(in crate::engine) struct Healing {
    /// Indexed by field. It grows when a field first needs healing.
    fields: Mutex<Vec<Backoff>>,
    pub(super) changed: Notify,
}

#[derive(Default)]
struct Backoff {
    /// `None` while the field needs nothing.
    due: Option<Instant>,
    /// How many attempts have failed since it last needed nothing.
    failures: usize,
    /// How many values in a row were short-lived.
    relapses: usize,
    healed: Option<Instant>,
}

impl Healing {
    pub(super) fn next(&self) -> Option<(Instant, FieldId)> {
        self.fields
            .lock()
            .iter()
            .enumerate()
            .filter_map(|(id, backoff)| Some((backoff.due?, id)))
            .min()
    }

    /// Makes an attempt due at once, unless one is already planned.
    pub(super) fn ask_now(&self, id: FieldId) {
        self.update(id, |backoff| _ = backoff.due.get_or_insert_with(Instant::now));
    }

    fn update(&self, id: FieldId, change: impl FnOnce(&mut Backoff)) {
        let mut fields = self.fields.lock();
        let needed = fields.len().max(id + 1);
        fields.resize_with(needed, Backoff::default);
        change(&mut fields[id]);
        self.changed.notify_one();
    }
}

impl Engine {
    /// The field's value is dead: new handles no longer get it, and another is acquired.
    pub(in crate::engine) fn withdraw(&self, id: FieldId) {
        Replacement::new(self).withdraw(id);
        if self.fields.plan[id].restarts() {
            self.fields.reporter.set_status(id, self.fields.plan[id].unwell());
            self.heal_later(id, ValueHealth::Lost);
        }
    }

    pub(in crate::engine) fn heal_later(&self, id: FieldId, health: ValueHealth) {
        self.records[id].state().health = health;
        self.healing.update(id, |backoff| {
            let was_short_lived =
                backoff.healed.take().is_some_and(|at| at.elapsed() < SHORT_LIVED);
            backoff.relapses = if was_short_lived { backoff.relapses + 1 } else { 0 };
            backoff.failures = 0;
            backoff.due = Some(self.due(id, backoff));
        });
    }

    pub(super) async fn heal(&self, id: FieldId) {
        // A reload or a check that passed may have mended it meanwhile.
        let is_well = self.records[id].state().health == ValueHealth::Well;
        let is_needed = !is_well || self.awaits_rebuild(id);
        self.healing.update(id, |backoff| backoff.due = None);
        let failed = is_needed
            && tokio::select! {
                biased;
                healed = Replacement::new(self).heal(id) => healed.is_err(),
                () = self.a_required_field_is_due(), if self.fields.plan[id].degrades() => true,
            };
        self.healing.update(id, |backoff| {
            if failed {
                backoff.failures += 1;
                backoff.due = Some(self.due(id, backoff));
            } else if is_needed {
                (backoff.failures, backoff.healed) = (0, Some(Instant::now()));
            }
        });
    }

    /// Resolves when a required field is due for healing. The service is not ready without it, so a
    /// slow attempt at an optional field is abandoned then.
    async fn a_required_field_is_due(&self) {
        let is_due = |(id, backoff): (FieldId, &Backoff)| {
            !self.fields.plan[id].degrades() && backoff.due.is_some_and(|due| due <= Instant::now())
        };
        loop {
            sleep(GIVES_WAY_AFTER).await;
            if self.healing.fields.lock().iter().enumerate().any(is_due) {
                return;
            }
        }
    }

    fn due(&self, id: FieldId, backoff: &Backoff) -> Instant {
        let mut delays = self.fields.retry(id).delays();
        // By then any delay has reached its longest.
        let step = (backoff.failures + backoff.relapses).min(64);
        Instant::now() + delays.nth(step).unwrap_or_default()
    }
}
