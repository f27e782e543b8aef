//! Asking for a reload, and its answer. The engine's `replace` does the work.

use std::sync::Arc;

use tokio::sync::{Notify, oneshot};

use super::{Lifespan, Link};
use crate::base::sync::Mutex;
use crate::report::{Action, Error, Failure, FailureKind, FieldId, Phase, Problem};

/// What a reload has replaced; see [`Link::reload`] for an example.
#[derive(Clone, Debug)]
pub struct Reloaded(pub(crate) Arc<[String]>);

impl Reloaded {
    /// The paths of the resources that have a new value, in declaration order.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl<A: Lifespan> Link<A> {
    /// Acquires every `reload` resource of the whole service again, and rebuilds what depends on
    /// those that have changed. New values are published all at once, or not at all.
    ///
    /// It returns at the publication, without waiting for old values to be released, so a handler
    /// may call it. Calls that come during a reload share the next one. Dropping the future cancels
    /// nothing.
    ///
    /// # Errors
    ///
    /// If a new value cannot be acquired, or the stop begins first. Nothing has changed then.
    ///
    /// ```
    /// use lifespan::{Handle, lifespan};
    /// use std::sync::atomic::{AtomicU32, Ordering};
    ///
    /// #[lifespan]
    /// struct App {
    ///     #[input]
    ///     source: AtomicU32,
    ///     #[resource(acquire = source.load(Ordering::SeqCst), reload)]
    ///     limit: u32,
    ///     #[resource(acquire = format!("at most {limit}"), on_change = rebuild)]
    ///     notice: String,
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// let running = App::builder(10.into()).start().await?;
    /// let link = Handle::link(&running.handle());
    /// assert_eq!(link.reload().await?.fields().count(), 0);
    ///
    /// running.handle().source().store(20, Ordering::SeqCst);
    /// assert!(link.reload().await?.fields().eq(["limit", "notice"]));
    /// assert_eq!(running.handle().notice(), "at most 20");
    /// # running.shutdown().await }
    /// ```
    pub async fn reload(self) -> Result<Reloaded, Error> {
        let (caller, answer) = oneshot::channel();
        let access = self.slot.access();
        let name = access.as_ref().map_or("the service", |access| access.fields.reporter.name);
        if let Some(access) = access {
            access.reloads.ask(|request| {
                request.whole = true;
                request.callers.push(caller);
            });
        } else {
            drop(caller);
        }
        answer.await.unwrap_or_else(|_| {
            let problem = Problem::new(FailureKind::Cancelled, "the stop has begun");
            let failure =
                Failure { field: None, phase: Phase::Stopping, action: Action::Acquire, problem };
            Err(Error::of_a_reload(name, failure))
        })
    }
}

/// Everything that was asked for since the last reload began.
#[derive(Default)]
pub(crate) struct ReloadRequest {
    /// Every field that has a reload key, and not only `fields`.
    pub(crate) whole: bool,
    pub(crate) fields: Vec<FieldId>,
    pub(crate) callers: Vec<oneshot::Sender<Result<Reloaded, Error>>>,
}

impl ReloadRequest {
    pub(crate) fn add(&mut self, field: FieldId) {
        if !self.fields.contains(&field) {
            self.fields.push(field);
        }
    }
}

pub(crate) struct Reloads {
    /// `None` once the stop has begun.
    next: Mutex<Option<ReloadRequest>>,
    pub(crate) asked: Notify,
}

impl Default for Reloads {
    fn default() -> Self {
        Self { next: Mutex::new(Some(ReloadRequest::default())), asked: Notify::new() }
    }
}

impl Reloads {
    pub(crate) fn ask(&self, add: impl FnOnce(&mut ReloadRequest)) {
        self.next.lock().as_mut().map(add);
        self.asked.notify_one();
    }

    pub(crate) fn take(&self) -> Option<ReloadRequest> {
        let request = self.next.lock().as_mut().map(std::mem::take);
        request.filter(|request| request.whole || !request.fields.is_empty())
    }

    /// Fails the callers that wait, and all later ones.
    pub(crate) fn close(&self) {
        let _dropped_outside_the_lock = self.next.lock().take();
    }
}
