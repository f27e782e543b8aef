//! The task that runs one attempt to acquire, and then stays on for what `cx` attached.
//!
//! Helpers and clean-ups borrow earlier fields, so the task that owns those borrows polls them.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::attached::Attached;
use super::limit::Limit;
use crate::report::{Action, FieldId, Problem};
use crate::step::{Args, Called, Code, Deps, Fields, Value, caught, on_thread, until};

/// What an [`AcquireTask`] reports to its attempt.
pub(super) enum AcquireEvent {
    /// The acquire is over. This comes once.
    Settled {
        result: Called,
        has_attachments: bool,
    },
    Failed(Action, Problem),
    /// A helper from `cx.spawn` has ended without an error.
    Returned,
}

pub(super) struct AcquireTask {
    /// Closes when the task has ended, and so holds no field.
    pub(super) events: mpsc::UnboundedReceiver<AcquireEvent>,
    abandon: Option<oneshot::Sender<()>>,
    wind_down: Option<oneshot::Sender<Limit>>,
    /// Fires `cx.stop()` on drop. If nothing was attached, the task has ended and cannot fire it.
    _stop: DropGuard,
}

/// The task's ends of the [`AcquireTask`]'s channels.
struct Orders {
    abandon: oneshot::Receiver<()>,
    wind_down: oneshot::Receiver<Limit>,
    stop: CancellationToken,
}

impl AcquireTask {
    pub(super) fn spawn(fields: &Arc<Fields>, id: FieldId, code: Code, deps: Deps) -> Self {
        let owned = fields.clone();
        Self::begin(fields, id, code, async move { with_taken(&owned, id, deps).await })
    }

    pub(super) fn for_reload_on(fields: &Arc<Fields>, id: FieldId, code: Code, ask: Value) -> Self {
        let args = Args { supplied: Some(ask), ..Args::default() };
        Self::begin(fields, id, code, std::future::ready((fields.fixed_mentions(id), args)))
    }

    fn begin(
        fields: &Arc<Fields>,
        id: FieldId,
        code: Code,
        supplies: impl Future<Output = (Deps, Args<'static>)> + Send + 'static,
    ) -> Self {
        let (reports, events) = mpsc::unbounded_channel();
        let (abandon, abandoned) = oneshot::channel();
        let (wind_down, winding_down) = oneshot::channel();
        let stop = CancellationToken::new();
        let orders = Orders { abandon: abandoned, wind_down: winding_down, stop: stop.clone() };
        let fields = fields.clone();
        tokio::spawn(async move {
            acquire_and_attend(&fields, id, code, supplies, orders, &reports).await
        });
        Self {
            events,
            abandon: Some(abandon),
            wind_down: Some(wind_down),
            _stop: stop.drop_guard(),
        }
    }

    /// Waits for the end of an expression that gives no value.
    pub(super) async fn settled(&mut self) -> Result<(), Problem> {
        match self.events.recv().await {
            Some(AcquireEvent::Settled { result, .. }) => result.map(drop),
            _ => Err(Problem::cancelled()),
        }
    }

    /// Once the acquire is over: resolves when a helper fails or, with `None`, returns.
    pub(super) async fn helper_ended(slot: &mut Option<Self>) -> Option<Problem> {
        match OptionFuture::from(slot.as_mut().map(|task| task.events.recv())).await.flatten() {
            Some(AcquireEvent::Failed(_, problem)) => Some(problem),
            Some(AcquireEvent::Returned) => None,
            _ => std::future::pending().await,
        }
    }

    pub(super) fn returned_early() -> Problem {
        Problem::error(
            "returned before the release; if it is meant to, start it with `cx.spawn_once`",
        )
    }

    /// Drops the acquire and what it attached, and waits until the task holds no field.
    pub(super) async fn cancel(mut self) {
        (self.abandon, self.wind_down) = (None, None);
        while self.events.recv().await.is_some() {}
    }

    /// Drops the acquire, unless it is over or on a thread.
    pub(super) fn abandon(&mut self) {
        self.abandon = None;
    }

    /// Unwinds the attachments, and ends soon after `limit` unless one blocks its thread.
    pub(super) fn wind_down(&mut self, limit: &Limit) {
        if let Some(order) = self.wind_down.take() {
            let _ = order.send(limit.clone());
        }
    }
}

/// Adds the values of `take = [..]` to what an `acquire` or a `run` starts with.
pub(super) async fn with_taken(
    fields: &Fields,
    id: FieldId,
    mut deps: Deps,
) -> (Deps, Args<'static>) {
    let mut taken = Vec::new();
    for &field in &fields.plan[id].takes {
        // Earlier fields that mention it are up, but their steps may not have dropped their `Deps` yet.
        let Some(mut cell) = fields.store.remove(field).await else { continue };
        taken.push(Arc::get_mut(&mut cell).and_then(|cell| cell.take()));
        // Keep the empty cell in the store. Without it, the dependencies of the taken field could be
        // released while the step that took its value still runs.
        fields.store.put(field, cell.clone());
        deps = deps.with_cell(Some(cell));
    }
    (deps, Args { taken: taken.into_iter(), ..Args::default() })
}

async fn acquire_and_attend(
    fields: &Arc<Fields>,
    id: FieldId,
    code: Code,
    supplies: impl Future<Output = (Deps, Args<'static>)>,
    mut orders: Orders,
    reports: &mpsc::UnboundedSender<AcquireEvent>,
) {
    let (deps, args) = tokio::select! {
        biased;
        supplies = supplies => supplies,
        _ = &mut orders.abandon => return,
    };
    let Orders { abandon, wind_down, stop } = orders;
    let span = fields.span(id, Action::Acquire);
    match code {
        Code::Async(code) => {
            let (cx, attached) = Attached::new(fields, id, stop, reports);
            let acquire = until(abandon, caught(code(&deps, args.with_cx(Some(cx)))));
            let acquire = acquire.map(|result| result?.ok_or_else(Problem::cancelled));
            attend(attached, acquire.instrument(span).boxed(), wind_down).await;
        }
        Code::Blocking(code) => {
            let (cx, attached) = Attached::new(fields, id, stop, reports);
            let acquire = on_thread(move || code(&deps, args.with_cx(Some(cx))));
            attend(attached, acquire.instrument(span).boxed(), wind_down).await;
        }
    }
}

async fn attend<'f>(
    mut attached: Attached<'f, '_>,
    acquire: BoxFuture<'f, Called>,
    wind_down: oneshot::Receiver<Limit>,
) {
    let result = attached.beside_helpers(acquire).await;
    let has_attachments = attached.any();
    let _ = attached.reports.send(AcquireEvent::Settled { result, has_attachments });
    if has_attachments && let Ok(limit) = attached.beside_helpers(wind_down).await {
        attached.unwind(&limit).await;
    }
}
