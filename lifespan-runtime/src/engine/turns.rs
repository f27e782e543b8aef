//! Whose turn it is. A field starts when all that it follows are up, and is released when all that
//! follow it are down. This is the only scheduler.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tokio::sync::Notify;
use tokio::time::Instant;

use super::budget::{SHORTEST_RELEASE, Teardown, for_drops, left_until};
use super::limit::Limit;
use crate::base::time::RAISE_STOP_TIMEOUT;
use crate::plan::{Field, Plan};
use crate::report::FieldId;
use crate::step::Fields;

pub(super) struct Turns {
    fields: Vec<Turn>,
    /// The fields that follow nothing.
    first: Vec<FieldId>,
    /// Reaches zero when the outermost struct is up, and so every other field is.
    not_up: Countdown,
    /// How many fields are in the middle of their start.
    starting: Countdown,
    not_down: Countdown,
    ready: AtomicBool,
    /// Set when the releases begin: their deadline and, for each field, the heaviest teardown among
    /// the fields that are released after it.
    releases: OnceLock<(Instant, Vec<Teardown>)>,
}

struct Turn {
    start: Countdown,
    skipped_to: Notify,
    release: Countdown,
    followers: Vec<FieldId>,
    owes_release: AtomicBool,
}

impl Turns {
    pub(super) fn new(plan: &Plan) -> Self {
        let mut followers = vec![Vec::new(); plan.fields.len()];
        for (id, field) in plan.iter() {
            field.follows.iter().for_each(|earlier| followers[*earlier].push(id));
        }
        // At least 1, so that a field with no edge on that side waits for `start_all` or
        // `release_all`.
        let turn = |(field, followers): (&Field, Vec<FieldId>)| Turn {
            start: Countdown::new(field.follows.len().max(1)),
            skipped_to: Notify::new(),
            release: Countdown::new(followers.len().max(1)),
            followers,
            owes_release: AtomicBool::new(false),
        };
        Self {
            fields: plan.fields.iter().zip(followers).map(turn).collect(),
            first: plan
                .iter()
                .filter(|(_, field)| field.follows.is_empty())
                .map(|(id, _)| id)
                .collect(),
            not_up: Countdown::new(1),
            starting: Countdown::new(0),
            not_down: Countdown::new(plan.fields.len()),
            ready: AtomicBool::new(false),
            releases: OnceLock::new(),
        }
    }

    /// Never resolves if a step fails.
    pub(super) async fn start_all(&self) {
        self.first.iter().for_each(|id| self.fields[*id].start.count());
        self.not_up.zero().await;
    }

    pub(super) async fn to_start(&self, id: FieldId) {
        self.fields[id].start.zero().await;
    }

    /// Gives `false` if the start has skipped to the field before its turn.
    pub(super) async fn to_start_or_skip(&self, id: FieldId) -> bool {
        tokio::select! {
            biased;
            () = self.to_start(id) => true,
            () = self.fields[id].skipped_to.notified() => false,
        }
    }

    /// Wakes the struct of an optional mount although one of its fields has failed, so that it can
    /// come up absent.
    pub(super) fn skip_to(&self, id: FieldId) {
        self.fields[id].skipped_to.notify_one();
    }

    pub(super) fn begin_start(&self) {
        self.starting.left.fetch_add(1, SeqCst);
    }

    /// Passes the turn on if the field is `up`.
    pub(super) fn end_start(&self, id: FieldId, up: bool) {
        self.starting.count();
        if up {
            self.fields[id].followers.iter().for_each(|next| self.fields[*next].start.count());
        }
        if up && id + 1 == self.fields.len() {
            self.not_up.count();
        }
    }

    /// No step is in progress.
    pub(super) async fn settled(&self) {
        self.starting.zero().await;
    }

    pub(super) fn mark_ready(&self) {
        self.ready.store(true, SeqCst);
    }

    pub(super) fn was_ready(&self) -> bool {
        self.ready.load(SeqCst)
    }

    /// Notes whether the field has a `release`, helpers or clean-ups to run at its turn.
    pub(super) fn owe(&self, id: FieldId, owes_release: bool) {
        self.fields[id].owes_release.store(owes_release, SeqCst);
    }

    pub(super) fn teardown(&self, fields: &Fields, id: FieldId) -> Teardown {
        let field = &fields.plan[id];
        let is_skipped = fields.is_lone_shutdown_hook(id) && !self.was_ready();
        if self.fields[id].owes_release.load(SeqCst) && !is_skipped {
            Teardown::Release
        } else if field.may_run_user_drop()
            && fields.store.get(id).is_some_and(|cell| cell.needs_drop())
        {
            Teardown::Drop
        } else {
            Teardown::Nothing
        }
    }

    pub(super) async fn release_all(&self, fields: &Fields, by: Instant) {
        let mut afterwards: Vec<Teardown> = Vec::with_capacity(self.fields.len());
        for (_, field) in fields.plan.iter() {
            let earlier =
                field.follows.iter().map(|id| afterwards[*id].max(self.teardown(fields, *id)));
            afterwards.push(earlier.max().unwrap_or_default());
        }
        self.releases.get_or_init(|| (by, afterwards));
        let last = self.fields.iter().filter(|turn| turn.followers.is_empty());
        last.for_each(|turn| turn.release.count());
        self.not_down.zero().await;
    }

    pub(super) async fn to_release(&self, id: FieldId) {
        self.fields[id].release.zero().await;
    }

    /// Half of the time that is left if a release waits for this one, and otherwise nearly all.
    pub(super) fn release_share(&self, id: FieldId) -> Limit {
        let (by, afterwards) = self.releases.get().expect("a release comes at its turn");
        let left = left_until(*by);
        let share = match afterwards[id] {
            Teardown::Release => left / 2,
            Teardown::Drop => left - for_drops(left),
            Teardown::Nothing => left,
        };
        Limit::new(share.max(SHORTEST_RELEASE), RAISE_STOP_TIMEOUT)
    }

    /// The field is released, was never started, or is kept.
    pub(super) fn down(&self, field: &Field) {
        field.follows.iter().for_each(|earlier| self.fields[*earlier].release.count());
        self.not_down.count();
    }
}

/// A count with one waiter.
struct Countdown {
    left: AtomicUsize,
    reached: Notify,
}

impl Countdown {
    fn new(left: usize) -> Self {
        Self { left: left.into(), reached: Notify::new() }
    }

    fn count(&self) {
        if self.left.fetch_sub(1, SeqCst) == 1 {
            self.reached.notify_one();
        }
    }

    async fn zero(&self) {
        while self.left.load(SeqCst) > 0 {
            self.reached.notified().await;
        }
    }
}
