//! The task that runs one attempt to acquire, and then stays on for what `cx` attached.
//!
//! Helpers and clean-ups borrow earlier fields, so the task that owns those borrows polls them.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::budget::{GRACE, Limit};
use crate::call::{Called, caught, drop_caught, on_thread};
use crate::cx::Attachment;
use crate::error::Fault;
use crate::journal::step_span;
use crate::plan::{Args, Code, NodeId, Value};
use crate::run::Run;
use crate::{Action, Cx};

pub(super) enum Event {
    /// The acquire is over. This comes once.
    Settled(Called),
    Failed(Action, Fault),
}

pub(super) struct Host {
    /// Closes when the task has ended, and so holds no field.
    pub(super) events: mpsc::UnboundedReceiver<Event>,
    abandon: Option<oneshot::Sender<()>>,
    wind_down: Option<oneshot::Sender<Limit>>,
}

struct Orders {
    abandon: oneshot::Receiver<()>,
    wind_down: oneshot::Receiver<Limit>,
}

impl Host {
    pub(super) fn spawn(run: &Arc<Run>, id: NodeId, code: Code) -> Self {
        let (reports, events) = mpsc::unbounded_channel();
        let (abandon, abandoned) = oneshot::channel();
        let (wind_down, winding_down) = oneshot::channel();
        let orders = Orders { abandon: abandoned, wind_down: winding_down };
        let run = run.clone();
        let task = async move {
            // Only the `Drop` of a cancelled helper gets this far.
            if let Err(panic) =
                AssertUnwindSafe(host(&run, id, code, orders, &reports)).catch_unwind().await
            {
                let _ = reports.send(Event::Failed(Action::Helper, Fault::panic(panic)));
            }
        };
        tokio::spawn(task);
        Self { events, abandon: Some(abandon), wind_down: Some(wind_down) }
    }

    /// Drops the acquire, unless it is over or on a thread.
    pub(super) fn abandon(&mut self) {
        self.abandon = None;
    }

    /// Unwinds the attachments, and ends within [`GRACE`] of `limit` unless one blocks its thread.
    pub(super) fn wind_down(&mut self, limit: &Limit) {
        if let Some(order) = self.wind_down.take() {
            let _ = order.send(limit.clone());
        }
    }
}

/// The values of `take = [..]`. Those who only looked at them have had their turn, and are letting go.
pub(super) async fn take_fields(run: &Run, id: NodeId) -> std::vec::IntoIter<Option<Value>> {
    let mut values = Vec::new();
    for taken in &run.plan[id].takes {
        let mut cell = run.store.remove(*taken).await;
        values.push(cell.as_mut().and_then(Arc::get_mut).and_then(|cell| cell.take()));
    }
    values.into_iter()
}

async fn host(
    run: &Arc<Run>,
    id: NodeId,
    code: Code,
    mut orders: Orders,
    reports: &mpsc::UnboundedSender<Event>,
) {
    let taken = tokio::select! {
        biased;
        taken = take_fields(run, id) => taken,
        _ = &mut orders.abandon => return,
    };
    let args = Args { taken, ..Args::default() };
    let deps = run.mentions(id);
    let field = &run.plan[id].path;
    let span = step_span(field, Action::Acquire);
    match code {
        Code::Async(code) => {
            let (cx, attached) = Attached::new(field, reports);
            let acquire = caught(code(&deps, args.with_cx(Some(cx)))).instrument(span).boxed();
            attached.host(acquire, orders.abandon, orders.wind_down).await;
        }
        Code::Blocking(code) => {
            let (cx, attached) = Attached::new(field, reports);
            let acquire = on_thread(move || code(&deps, args.with_cx(Some(cx)))).instrument(span);
            attached.host(acquire.boxed(), std::future::pending::<()>(), orders.wind_down).await;
        }
    }
}

struct Attached<'f, 'r> {
    field: &'r str,
    arrivals: mpsc::UnboundedReceiver<Attachment<'f>>,
    /// In order of attachment. A helper's entry waits for it, and then cancels it if it must.
    stack: Vec<Entry<'f>>,
    helpers: FuturesUnordered<BoxFuture<'f, Result<(), Fault>>>,
    stop: CancellationToken,
    reports: &'r mpsc::UnboundedSender<Event>,
}

enum Entry<'f> {
    Deferred(BoxFuture<'f, Result<(), crate::BoxError>>),
    Helper(oneshot::Receiver<()>),
}

impl<'f, 'r> Attached<'f, 'r> {
    fn new(field: &'r str, reports: &'r mpsc::UnboundedSender<Event>) -> (Cx<'f>, Self) {
        let (attach, arrivals) = mpsc::unbounded_channel();
        let stop = CancellationToken::new();
        let cx = Cx { attach, stop: stop.clone() };
        let helpers = FuturesUnordered::new();
        (cx, Self { field, arrivals, stack: Vec::new(), helpers, stop, reports })
    }

    async fn host(
        mut self,
        mut acquire: BoxFuture<'f, Called>,
        abandon: impl Future,
        wind_down: oneshot::Receiver<Limit>,
    ) {
        let acquired = async {
            tokio::select! {
                biased;
                result = &mut acquire => result,
                _ = abandon => Err(Fault::cancelled()),
            }
        };
        let result = self.beside_helpers(acquired).await;
        let result = drop_caught(acquire).and(result);
        while let Ok(attachment) = self.arrivals.try_recv() {
            self.attach(attachment);
        }
        let _ = self.reports.send(Event::Settled(result));

        if !self.stack.is_empty()
            && let Ok(limit) = self.beside_helpers(wind_down).await
        {
            self.unwind(&limit).await;
        }
    }

    async fn unwind(&mut self, limit: &Limit) {
        // One that hangs must not cost the others their turn.
        let overtime = GRACE / u32::try_from(self.stack.len()).unwrap_or(u32::MAX);
        while let Some(entry) = self.stack.pop() {
            let (action, work) = match entry {
                Entry::Deferred(clean_up) => {
                    let span = step_span(self.field, Action::Defer);
                    (Action::Defer, caught(clean_up).instrument(span).boxed())
                }
                Entry::Helper(ended) => {
                    self.stop.cancel();
                    (Action::Helper, ended.map(|_| Ok(())).boxed())
                }
            };
            let bounded = async {
                tokio::select! {
                    biased;
                    result = work => result,
                    () = limit.passed().then(|()| sleep(overtime)) => Err(limit.fault()),
                }
            };
            if let Err(fault) = self.beside_helpers(bounded).await {
                let _ = self.reports.send(Event::Failed(action, fault));
            }
        }
        // A helper that was just cancelled is dropped here, with any failure that is still to be told.
        while let Some(Some(result)) = self.helpers.next().now_or_never() {
            self.helper_ended(result);
        }
        self.stop.cancel();
    }

    async fn beside_helpers<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                output = &mut work => return output,
                Some(attachment) = self.arrivals.recv() => self.attach(attachment),
                Some(result) = self.helpers.next() => self.helper_ended(result),
            }
        }
    }

    fn attach(&mut self, attachment: Attachment<'f>) {
        match attachment {
            Attachment::Deferred(clean_up) => self.stack.push(Entry::Deferred(clean_up)),
            Attachment::Helper(helper) => {
                let (mut running, ended) = oneshot::channel();
                self.stack.push(Entry::Helper(ended));
                let helper = helper.instrument(step_span(self.field, Action::Helper));
                self.helpers.push(Box::pin(async move {
                    tokio::select! {
                        biased;
                        result = caught(helper) => result,
                        () = running.closed() => Ok(()),
                    }
                }));
            }
        }
    }

    fn helper_ended(&self, result: Result<(), Fault>) {
        if let Err(fault) = result {
            let _ = self.reports.send(Event::Failed(Action::Helper, fault));
        }
    }
}
