//! Access to a field, confined to a scope.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::Location;
use std::sync::Arc;

use super::{JoinHandle, Key, Lease, Link, Origin};
use crate::base::{Stop, WATCHES_THE_STOP};
use crate::report::{Cause, Health};
use crate::step::{Generation, Stored};

/// Derefs to one field or, as `Handle<'_, AppState>`, to the whole state.
///
/// Nothing is released while a handle can reach it. The lifetime confines the handle to its request
/// or scope, so moving it into `tokio::spawn` does not compile. [`spawn`](Self::spawn),
/// [`spawn_blocking`](Self::spawn_blocking) and [`hold`](Self::hold) leave the scope on purpose,
/// and are named with their call site if they outlast the stop. As with `Arc`, these are associated
/// functions, so that they never hide a method of the field.
///
/// Cloning the value itself, as in `SqlitePool::clone(&db)`, gives a value that nothing tracks.
///
/// ```
/// use lifespan::{Handle, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[input]
///     name: String,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// App::builder("notes".into())
///     .scope(async |app| {
///         // The stop waits for both of these.
///         Handle::spawn(&app, async |app| println!("{}", app.name()));
///         let held = Handle::hold(&app);
///         std::thread::spawn(move || println!("{}", held.name()));
///
///         let length = Handle::spawn_blocking(&app, |app| app.name().len());
///         assert_eq!(length.await.unwrap(), 5);
///     })
///     .await
/// # }
/// ```
pub struct Handle<'a, K: Key> {
    lease: Arc<Lease<K::Value>>,
    scope: PhantomData<&'a ()>,
}

impl<K: Key> Handle<'_, K> {
    #[inline]
    pub(crate) fn new(lease: Arc<Lease<K::Value>>) -> Self {
        Self { lease, scope: PhantomData }
    }

    pub(crate) fn lease(origin: Origin, generation: &Generation) -> Option<Self> {
        Lease::new(origin, generation).map(Self::new)
    }

    pub(super) fn origin(&self) -> &Origin {
        &self.lease.origin
    }

    /// Runs `work` in a task that the stop waits for, on the lifespan's runtime.
    ///
    /// Work from a request is awaited with the requests, and work from a task after that task. If
    /// it is still running when their time is up, it is cancelled and the run fails. It runs in
    /// the caller's tracing span. A panic is logged, and so is an `Err` that nobody awaits.
    #[track_caller]
    pub fn spawn<F, Fut, R>(this: &Self, work: F) -> JoinHandle<R>
    where
        // The first bound keeps the handle inside the closure; the second names its future.
        F: for<'x> AsyncFnOnce(Handle<'x, K>) -> R + FnOnce(Handle<'static, K>) -> Fut,
        Fut: Future<Output = R> + Send + 'static,
        R: fmt::Debug + Send + 'static,
    {
        this.lease.origin.spawn(Location::caller(), work(Handle::new(this.lease.clone())))
    }

    /// Gives a function that spawns `work` as if it were called at `site`, in the present span.
    pub(crate) fn spawn_later<Fut>(
        &self,
        site: &'static Location<'static>,
        work: impl FnOnce(Handle<'static, K>) -> Fut + Send + 'static,
    ) -> Box<dyn FnOnce() + Send>
    where
        Fut: Future<Output: fmt::Debug + Send> + Send + 'static,
    {
        let (lease, span) = (self.lease.clone(), tracing::Span::current());
        Box::new(move || {
            let handle = Handle::new(lease.clone());
            span.in_scope(|| lease.origin.spawn(site, async move { work(handle).await }));
        })
    }

    /// Like [`spawn`](Self::spawn), on tokio's blocking pool.
    ///
    /// A thread cannot be cancelled: if it outlasts the stop, what it can reach is not released.
    #[track_caller]
    pub fn spawn_blocking<F, R>(this: &Self, work: F) -> JoinHandle<R>
    where
        F: FnOnce(Handle<'_, K>) -> R + Send + 'static,
        R: fmt::Debug + Send + 'static,
    {
        let handle = Handle::new(this.lease.clone());
        this.lease.origin.spawn_blocking(Location::caller(), move || work(handle))
    }

    /// Like [`spawn`](Self::spawn), for work that may be lost, such as warming a cache. It is
    /// dropped when [`stopping`](Self::stopping) fires, and then gives `None`. That is no failure.
    ///
    /// ```
    /// # use lifespan::{Handle, lifespan};
    /// # #[lifespan] struct App {}
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// App::builder().scope(async |app| {
    ///     Handle::spawn_disposable(&app, async |_| std::future::pending::<()>().await);
    ///     Handle::spawn_disposable_blocking(&app, || loop { std::thread::park() });
    /// }).await
    /// # }
    /// ```
    #[track_caller]
    pub fn spawn_disposable<F, Fut, R>(this: &Self, work: F) -> JoinHandle<Option<R>>
    where
        F: for<'x> AsyncFnOnce(Handle<'x, K>) -> R + FnOnce(Handle<'static, K>) -> Fut,
        Fut: Future<Output = R> + Send + 'static,
        R: fmt::Debug + Send + 'static,
    {
        let work = work(Handle::new(this.lease.clone()));
        this.lease.origin.spawn_disposable(Location::caller(), work)
    }

    /// Like [`spawn_disposable`](Self::spawn_disposable), on a thread that neither the stop nor
    /// the end of the runtime waits for. So `work` gets no handle: move clones into it.
    #[track_caller]
    pub fn spawn_disposable_blocking<R: fmt::Debug + Send + 'static>(
        this: &Self,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> JoinHandle<Option<R>> {
        this.lease.origin.spawn_disposable_blocking(Location::caller(), work)
    }

    /// A handle without a scope, for a WebSocket or a stream.
    ///
    /// The stop waits until it is dropped. If it outlasts the stop, what it can reach is not
    /// released, and the run fails.
    #[track_caller]
    pub fn hold(this: &Self) -> Handle<'static, K> {
        let origin = this.lease.origin.held_at(Location::caller());
        Handle::new(Arc::new(Lease { value: this.lease.value.clone(), origin }))
    }

    /// A handle to the newest value, in the same scope. A handle by itself keeps the value that it
    /// was taken with. While the field is absent, this gives the same value again.
    ///
    /// ```
    /// # use lifespan::{Handle, lifespan};
    /// #[lifespan]
    /// struct App {
    ///     #[resource(acquire = std::time::Instant::now(), reload)]
    ///     read_at: std::time::Instant,
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// # App::builder().scope(async |app| {
    /// # std::thread::sleep(std::time::Duration::from_millis(1));
    /// Handle::link(&app).reload().await.unwrap();
    /// Handle::changed(&app).await;
    /// assert!(Handle::latest(&app).read_at() > app.read_at());
    /// # }).await }
    /// ```
    pub fn latest(this: &Self) -> Self {
        let Lease { value, origin } = &*this.lease;
        let store = &origin.access().fields.store;
        if store.since(origin.field) <= origin.generation {
            return this.clone();
        }
        let generation = store.generation();
        let newest = generation.cells[origin.field].clone().filter(|cell| !cell.is_empty());
        let value = newest.map_or_else(|| value.clone(), Stored::new);
        Self::new(Arc::new(Lease { value, origin: origin.in_generation(&generation) }))
    }

    /// Resolves once the field has been replaced since this handle was taken or, for the whole
    /// state, once any has. It is cancel safe. A stream can then move on to [`latest`](Self::latest),
    /// so that the old value is released; see there for an example.
    pub fn changed(this: &Self) -> impl Future<Output = ()> + Send + use<K> {
        let origin = this.origin();
        let (store, field, generation) =
            (origin.access().fields.store.clone(), origin.field, origin.generation);
        async move { store.replaced(&[field], generation).await }
    }

    /// A link to the struct that has this field; see [`Link`] for an example.
    pub fn link(this: &Self) -> Link<K::State> {
        Link::new(this.lease.origin.access().slot, this.lease.origin.scope)
    }

    /// Begins a clean stop of the whole service, and returns at once.
    ///
    /// ```
    /// # use lifespan::{Handle, Task, lifespan};
    /// #[lifespan]
    /// struct App {
    ///     #[task(run = Handle::request_stop(&app), once)]
    ///     quit: Task,
    /// }
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// App::builder().serve(()).await
    /// # }
    /// ```
    pub fn request_stop(this: &Self) {
        this.lease.origin.reporter().control.stop(Cause::Requested);
    }

    /// Fires when work that uses this handle should finish: with the requests or, for a task's
    /// `app`, with that task. A task that has called this is awaited, like one that mentions `stop`.
    ///
    /// ```
    /// # use lifespan::{Handle, lifespan};
    /// # #[lifespan] struct App {}
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// # App::builder().scope(async |app| {
    /// Handle::spawn(&app, async |app| Handle::stopping(&app).await);
    /// # }).await }
    /// ```
    pub fn stopping(this: &Self) -> Stop {
        let _ = WATCHES_THE_STOP.try_with(|watches| watches.set(true));
        Stop::new(&this.lease.origin.owner.stop)
    }

    /// Runs the checks as `/readyz` does, sharing their results with it; see [`Health`].
    pub async fn health(this: &Self) -> Health {
        this.lease.origin.reporter().checked_health().await
    }
}

impl<K: Key> Deref for Handle<'_, K> {
    type Target = K::Value;

    #[inline]
    fn deref(&self) -> &K::Value {
        &self.lease.value
    }
}

impl<K: Key> Clone for Handle<'_, K> {
    #[inline]
    fn clone(&self) -> Self {
        Self::new(self.lease.clone())
    }
}

/// Makes the borrow checker count the drop as a use. Otherwise a handle could stay in scope across
/// `Running::shutdown`, which would wait for it in vain.
impl<K: Key> Drop for Handle<'_, K> {
    #[inline]
    fn drop(&mut self) {}
}

impl<K: Key<Value: fmt::Debug>> fmt::Debug for Handle<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
