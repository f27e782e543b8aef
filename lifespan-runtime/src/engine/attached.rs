//! The helpers and clean-ups that one attempt gave to `cx`, which unwind newest first.

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::acquire_task::AcquireEvent;
use super::limit::Limit;
use crate::base::sync::cooperative;
use crate::report::{Action, BoxError, FieldId};
use crate::step::{Attachment, Cx, Fields, caught, until};

pub(super) struct Attached<'f, 'r> {
    fields: &'r Fields,
    id: FieldId,
    arrivals: mpsc::UnboundedReceiver<Attachment<'f>>,
    stack: Vec<ToUnwind<'f>>,
    running: FuturesUnordered<BoxFuture<'f, ()>>,
    stop: CancellationToken,
    pub(super) reports: &'r mpsc::UnboundedSender<AcquireEvent>,
}

enum ToUnwind<'f> {
    Deferred(Work<'f>),
    Helper(Ended),
}

type Work<'f> = BoxFuture<'f, Result<(), BoxError>>;

/// Resolves when running work has ended. Dropping it cancels the work.
type Ended = oneshot::Receiver<()>;

impl<'f, 'r> Attached<'f, 'r> {
    pub(super) fn new(
        fields: &'r Fields,
        id: FieldId,
        stop: CancellationToken,
        reports: &'r mpsc::UnboundedSender<AcquireEvent>,
    ) -> (Cx<'f>, Self) {
        let (attach, arrivals) = mpsc::unbounded_channel();
        let cx = Cx { attach, stop: stop.clone() };
        let running = FuturesUnordered::new();
        (cx, Self { fields, id, arrivals, stack: Vec::new(), running, stop, reports })
    }

    /// Once the acquire is over: whether there is anything to unwind.
    pub(super) fn any(&mut self) -> bool {
        while let Ok(attachment) = self.arrivals.try_recv() {
            self.attach(attachment);
        }
        !self.stack.is_empty()
    }

    /// Awaits `work`, while it starts and polls the helpers.
    pub(super) async fn beside_helpers<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                output = &mut work => return output,
                Some(attachment) = self.arrivals.recv() => self.attach(attachment),
                Some(()) = self.running.next() => {}
            }
        }
    }

    pub(super) async fn unwind(mut self, limit: &Limit) {
        // With a helper, `cx.stop()` fires only when the loop below reaches it: a clean-up that was
        // added after the helper may still need it.
        if !self.stack.iter().any(|entry| matches!(entry, ToUnwind::Helper(_))) {
            self.stop.cancel();
        }
        // Past the limit, each entry gets its own share, so that one which hangs does not keep the
        // others from running.
        let overtime = limit.overtime() / u32::try_from(self.stack.len()).unwrap_or(u32::MAX);
        while let Some(entry) = self.stack.pop() {
            let (action, ended) = match entry {
                ToUnwind::Deferred(clean_up) => {
                    (Action::Defer, self.start(Action::Defer, clean_up, true))
                }
                ToUnwind::Helper(ended) => {
                    self.stop.cancel();
                    (Action::Helper, ended)
                }
            };
            let out_of_time = limit.passed().then(|()| sleep(overtime));
            let in_time = async {
                tokio::select! {
                    biased;
                    _ = ended => true,
                    () = out_of_time => false,
                }
            };
            if !self.beside_helpers(in_time).await {
                let _ = self.reports.send(AcquireEvent::Failed(action, limit.problem()));
            }
        }
        self.running.count().await;
    }

    fn attach(&mut self, attachment: Attachment<'f>) {
        let entry = match attachment {
            Attachment::Deferred(clean_up) => ToUnwind::Deferred(clean_up),
            Attachment::Helper { work, may_return } => {
                ToUnwind::Helper(self.start(Action::Helper, work, may_return))
            }
        };
        self.stack.push(entry);
    }

    fn start(&mut self, action: Action, work: Work<'f>, may_return: bool) -> Ended {
        let (mut running, ended) = oneshot::channel();
        let reports = self.reports.clone();
        let work = work.instrument(self.fields.span(self.id, action));
        self.running.push(Box::pin(cooperative(async move {
            let event = match until(running.closed(), caught(work)).await {
                Err(problem) => AcquireEvent::Failed(action, problem),
                Ok(Some(())) if !may_return => AcquireEvent::Returned,
                Ok(_) => return,
            };
            let _ = reports.send(event);
        })));
        ended
    }
}
