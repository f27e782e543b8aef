//! The task that runs one attempt to acquire, and then stays on for what `cx` attached.
//!
//! Helpers and clean-ups borrow earlier fields, so the task that owns those borrows polls them.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::attached::Attached;
use super::attempt::Failed;
use super::budget::Limit;
use crate::Action;
use crate::call::{Called, caught, on_thread, until};
use crate::error::Fault;
use crate::journal::step_span;
use crate::plan::{Args, Code, NodeId};
use crate::run::Run;
use crate::state::Deps;

pub(super) enum Event {
    /// The acquire is over. This comes once.
    Settled {
        result: Called,
        has_attachments: bool,
    },
    Failed(Action, Fault),
}

pub(super) struct Host {
    /// Closes when the task has ended, and so holds no field.
    pub(super) events: mpsc::UnboundedReceiver<Event>,
    abandon: Option<oneshot::Sender<()>>,
    wind_down: Option<oneshot::Sender<Limit>>,
    /// `cx.stop()` fires even if nothing was attached, and so the task is long gone.
    _stop: DropGuard,
}

/// The task's ends of the [`Host`]'s channels.
struct Orders {
    abandon: oneshot::Receiver<()>,
    wind_down: oneshot::Receiver<Limit>,
    stop: CancellationToken,
}

impl Host {
    pub(super) fn spawn(run: &Arc<Run>, id: NodeId, code: Code) -> Self {
        let (reports, events) = mpsc::unbounded_channel();
        let (abandon, abandoned) = oneshot::channel();
        let (wind_down, winding_down) = oneshot::channel();
        let stop = CancellationToken::new();
        let orders = Orders { abandon: abandoned, wind_down: winding_down, stop: stop.clone() };
        let run = run.clone();
        tokio::spawn(async move { host(&run, id, code, orders, &reports).await });
        Self {
            events,
            abandon: Some(abandon),
            wind_down: Some(wind_down),
            _stop: stop.drop_guard(),
        }
    }

    /// Once the acquire is over: resolves when a helper fails, which may be never.
    pub(super) async fn failure(slot: &mut Option<Self>) -> Failed {
        if let Some(host) = slot
            && let Some(Event::Failed(action, fault)) = host.events.recv().await
        {
            return (action, fault);
        }
        std::future::pending().await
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

/// What a step's `acquire` or `run` starts with: its mentions, and the values of `take = [..]`.
pub(super) async fn supplies(run: &Arc<Run>, id: NodeId) -> (Deps, Args<'static>) {
    let (mut deps, mut taken) = (run.mentions(id), Vec::new());
    for &field in &run.plan[id].takes {
        // Those who only looked at it have had their turn, and are letting go.
        let Some(mut cell) = run.store.remove(field).await else { continue };
        taken.push(Arc::get_mut(&mut cell).and_then(|cell| cell.take()));
        // The empty cell stands for the value, to keep up what that depends on.
        run.store.put(field, cell.clone());
        deps = deps.with_own(Some(cell));
    }
    (deps, Args { taken: taken.into_iter(), ..Args::default() })
}

async fn host(
    run: &Arc<Run>,
    id: NodeId,
    code: Code,
    mut orders: Orders,
    reports: &mpsc::UnboundedSender<Event>,
) {
    let (deps, args) = tokio::select! {
        biased;
        supplies = supplies(run, id) => supplies,
        _ = &mut orders.abandon => return,
    };
    let Orders { abandon, wind_down, stop } = orders;
    let field = &run.plan[id].path;
    let span = step_span(field, Action::Acquire);
    match code {
        Code::Async(code) => {
            let (cx, attached) = Attached::new(field, stop, reports);
            let acquire = until(abandon, caught(code(&deps, args.with_cx(Some(cx)))));
            let acquire = acquire.map(|result| result?.ok_or_else(Fault::cancelled));
            attend(attached, acquire.instrument(span).boxed(), wind_down).await;
        }
        Code::Blocking(code) => {
            let (cx, attached) = Attached::new(field, stop, reports);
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
    let _ = attached.reports.send(Event::Settled { result, has_attachments });
    if has_attachments && let Ok(limit) = attached.beside_helpers(wind_down).await {
        attached.unwind(&limit).await;
    }
}
