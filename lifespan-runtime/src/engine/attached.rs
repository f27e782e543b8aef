//! The helpers and clean-ups that one attempt gave to `cx`, which unwind newest first.

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::budget::Limit;
use super::host::Event;
use crate::call::{caught, until};
use crate::cx::Attachment;
use crate::journal::step_span;
use crate::sync::cooperative;
use crate::{Action, BoxError, Cx};

pub(super) struct Attached<'f, 'r> {
    field: &'r str,
    arrivals: mpsc::UnboundedReceiver<Attachment<'f>>,
    stack: Vec<Entry<'f>>,
    running: FuturesUnordered<BoxFuture<'f, ()>>,
    stop: CancellationToken,
    pub(super) reports: &'r mpsc::UnboundedSender<Event>,
}

enum Entry<'f> {
    Deferred(Work<'f>),
    Helper(Ended),
}

type Work<'f> = BoxFuture<'f, Result<(), BoxError>>;

/// Resolves when running work has ended. Dropping it cancels the work.
type Ended = oneshot::Receiver<()>;

impl<'f, 'r> Attached<'f, 'r> {
    pub(super) fn new(
        field: &'r str,
        stop: CancellationToken,
        reports: &'r mpsc::UnboundedSender<Event>,
    ) -> (Cx<'f>, Self) {
        let (attach, arrivals) = mpsc::unbounded_channel();
        let cx = Cx { attach, stop: stop.clone() };
        let running = FuturesUnordered::new();
        (cx, Self { field, arrivals, stack: Vec::new(), running, stop, reports })
    }

    /// Once the acquire is over: whether there is anything to unwind.
    pub(super) fn any(&mut self) -> bool {
        while let Ok(attachment) = self.arrivals.try_recv() {
            self.attach(attachment);
        }
        !self.stack.is_empty()
    }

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
        // A clean-up that came after a helper may need it, so the stop waits for such clean-ups.
        if !self.stack.iter().any(|entry| matches!(entry, Entry::Helper(_))) {
            self.stop.cancel();
        }
        // One that hangs must not cost the others their turn.
        let overtime = limit.overtime() / u32::try_from(self.stack.len()).unwrap_or(u32::MAX);
        while let Some(entry) = self.stack.pop() {
            let (action, ended) = match entry {
                Entry::Deferred(clean_up) => (Action::Defer, self.start(Action::Defer, clean_up)),
                Entry::Helper(ended) => {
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
                let _ = self.reports.send(Event::Failed(action, limit.fault()));
            }
        }
        self.running.count().await;
    }

    fn attach(&mut self, attachment: Attachment<'f>) {
        let entry = match attachment {
            Attachment::Deferred(clean_up) => Entry::Deferred(clean_up),
            Attachment::Helper(helper) => Entry::Helper(self.start(Action::Helper, helper)),
        };
        self.stack.push(entry);
    }

    fn start(&mut self, action: Action, work: Work<'f>) -> Ended {
        let (mut running, ended) = oneshot::channel();
        let reports = self.reports.clone();
        let work = work.instrument(step_span(self.field, action));
        self.running.push(Box::pin(cooperative(async move {
            if let Err(fault) = until(running.closed(), caught(work)).await {
                let _ = reports.send(Event::Failed(action, fault));
            }
        })));
        ended
    }
}
