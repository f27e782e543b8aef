//! Replacing values while the service runs. One reload or healing attempt runs at a time.
//!
//! - [`triggers`] asks for reloads, on a timer or from a stream.
//! - [`healing`] says when a lost value is due for another attempt.
//! - [`replacement`] acquires the new values beside the old, and publishes them at once.
//! - [`outdated`] finds the fields that were built from an old value.
//! - [`holders`] names whoever keeps an old value from its release.

mod healing;
mod holders;
mod outdated;
mod replacement;
mod triggers;

use futures_util::future::OptionFuture;
use tokio::time::{Instant, sleep_until};

pub(super) use self::healing::Healing;
use self::replacement::Replacement;
pub(super) use self::triggers::Triggers;
use super::Engine;
use crate::report::{Error, Event, FieldId, Stale};
use crate::state::ReloadRequest;

/// By field: if its last reload failed, the field that could not be acquired in it.
type Culprits = [Option<FieldId>];

impl Engine {
    /// Runs from Ready until it is dropped at the stop, which abandons a replacement in progress.
    pub(super) async fn replace_on_demand(&self) {
        // A value may have been lost during the start, after a later field was built from it.
        self.note_outdated_fields();
        tokio::join!(biased; self.reload_and_heal(), self.name_slow_holders());
    }

    async fn reload_and_heal(&self) {
        let (reloads, mut culprits) = (&self.access.reloads, vec![None; self.records.len()]);
        loop {
            // One of each in turn, so that neither can starve the other.
            if let Some(request) = reloads.take() {
                self.reload(request, &mut culprits).await;
            }
            let next = self.healing.next();
            match next {
                Some((due, field)) if due <= Instant::now() => self.heal(field).await,
                _ => tokio::select! {
                    biased;
                    () = reloads.asked.notified() => {}
                    () = self.healing.changed.notified() => {}
                    Some(()) = OptionFuture::from(next.map(|(due, _)| sleep_until(due))) => {}
                },
            }
        }
    }

    async fn reload(&self, request: ReloadRequest, culprits: &mut Culprits) {
        let ReloadRequest { whole, fields: asked, callers } = request;
        let (plan, reporter, began) = (&self.fields.plan, &self.fields.reporter, Instant::now());
        let is_asked = |id: &FieldId| plan[*id].keys.reloads && (whole || asked.contains(id));
        let asked: Vec<_> = plan.replaceable.iter().copied().filter(is_asked).collect();
        reporter.emit(Event::ReloadBegan { whole });

        let result = Replacement::new(self).reload(&asked).await;
        let cleared: Vec<_> = asked.iter().filter_map(|id| culprits[*id].take()).collect();
        let result = result.map_err(|(culprit, failure)| {
            asked.iter().for_each(|id| culprits[*id] = Some(culprit));
            reporter.set_stale(culprit, Stale::ReloadFailed, true);
            Error::of_a_reload(reporter.name, failure)
        });
        for field in cleared.into_iter().filter(|field| !culprits.contains(&Some(*field))) {
            reporter.set_stale(field, Stale::ReloadFailed, false);
        }

        let replaced = result.as_ref().map_or(&[][..], |reloaded| &reloaded.0);
        reporter.emit(Event::Reload {
            whole,
            replaced,
            took: began.elapsed(),
            succeeded: result.is_ok(),
        });
        callers.into_iter().for_each(|caller| drop(caller.send(result.clone())));
    }
}
