//! The settings of a run, and the four ways to begin one.

mod forward;
mod injected;
mod launch;
mod running;
mod supervisor;

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use futures_util::future::BoxFuture;

use self::injected::Injected;
pub use self::running::Running;
use crate::base::clock::{Clock, WallClock};
use crate::observe::timeline::Timeline;
use crate::process::settings::Settings;
use crate::report::{Error, Event};
use crate::server::{ServerSet, Servers};
use crate::state::{Handle, Lifespan};
use crate::step::Given;

type OnEvent = Box<dyn FnMut(Event<'_>) + Send>;
type OnTimeline = Box<dyn FnMut(Timeline) + Send>;

/// The method that began a run.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Serve,
    Run,
    Scope,
    Start,
}

/// Configures and runs an `A`.
///
/// `AppState::builder(..)` gives a generated type with all of these methods, and a `with_<field>`
/// for each resource. It converts into this one, for code that is generic over the state.
///
/// However a run ends, it is torn down in order: a supervisor task owns the fields, so even
/// dropping one of these futures only begins the stop.
///
/// A mounted child's builder can have `with_<field>` and `without_tasks`. The other settings are
/// those of the whole run, so on a child they fail the start.
///
/// ```
/// use lifespan::lifespan;
/// use std::time::Duration;
///
/// #[lifespan]
/// struct App {
///     #[input]
///     name: String,
///     #[resource(acquire = format!("Hello, {name}"))]
///     greeting: String,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let builder = App::builder("world".into()).stop_timeout(Duration::from_secs(10));
/// assert_eq!(builder.run(async |app| app.greeting().clone()).await?, "Hello, world");
///
/// let builder = App::builder("world".into()).with_greeting("Hi".into());
/// assert_eq!(builder.scope(async |app| app.greeting().clone()).await?, "Hi");
///
/// App::builder("world".into()).stop_on(async {}).serve(()).await?;
/// # Ok(()) }
/// ```
#[must_use = "a builder does nothing until `serve`, `run`, `scope` or `start` is awaited"]
pub struct Builder<A> {
    pub(crate) given: Given,
    pub(crate) injected: Injected,
    settings: Settings,
    clock: Clock,
    stop_on: Option<BoxFuture<'static, ()>>,
    on_event: Vec<OnEvent>,
    on_timeline: Option<OnTimeline>,
    state: PhantomData<fn() -> A>,
}

impl<A: Lifespan> Builder<A> {
    pub(crate) fn new(given: Given) -> Self {
        Self {
            given,
            injected: Injected::default(),
            settings: Settings::default(),
            clock: Clock::default(),
            stop_on: None,
            on_event: Vec::new(),
            on_timeline: None,
            state: PhantomData,
        }
    }

    /// Bounds each step that has no `timeout` of its own. The default is 60 s, and
    /// `LIFESPAN_STEP_TIMEOUT` overrides both.
    ///
    /// ```
    /// # use lifespan::{FailureKind, lifespan};
    /// # use std::{future::pending, time::Duration};
    /// #[lifespan]
    /// struct App {
    ///     #[resource(acquire = pending().await)]
    ///     unreachable: (),
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let error = App::builder().step_timeout(Duration::from_secs(5)).start().await.unwrap_err();
    /// assert_eq!(error.failures()[0].kind(), FailureKind::Timeout);
    /// # }
    /// ```
    pub fn step_timeout(mut self, timeout: Duration) -> Self {
        self.settings.step_timeout = Some(timeout);
        self
    }

    /// Bounds the whole stop, drain included. The default ends before the platform's kill: 4 s on
    /// Fly.io and Nomad, 9 s on Cloud Run and Docker, and otherwise 25 s. `LIFESPAN_STOP_TIMEOUT`
    /// overrides both this and the default.
    ///
    /// ```
    /// # use lifespan::lifespan;
    /// # use std::{future::pending, time::Duration};
    /// #[lifespan]
    /// struct App {
    ///     #[hook(on_shutdown = pending::<()>().await)]
    ///     flush: (),
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let result = App::builder().stop_timeout(Duration::from_secs(5)).scope(async |_| ()).await;
    /// assert!(result.unwrap_err().to_string().contains("flush (release): did not finish in 5.0s"));
    /// # }
    /// ```
    pub fn stop_timeout(mut self, timeout: Duration) -> Self {
        self.settings.stop_timeout = Some(timeout);
        self
    }

    /// How long servers go on accepting after readiness has turned to 503. The default is 5 s on
    /// SIGTERM under Kubernetes and otherwise 0, and `LIFESPAN_DRAIN_DELAY` overrides both. It is
    /// cut to 80% of `stop_timeout`, and `run` and `scope` do not drain.
    ///
    /// ```
    /// # use tokio::time::{Duration, Instant};
    /// # #[lifespan::lifespan] struct App {}
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let running = App::builder().drain_delay(Duration::from_secs(2)).start().await.unwrap();
    /// let began = Instant::now();
    /// running.shutdown().await.unwrap();
    /// assert!(began.elapsed() >= Duration::from_secs(2));
    /// # }
    /// ```
    pub fn drain_delay(mut self, delay: Duration) -> Self {
        self.settings.drain_delay = Some(delay);
        self
    }

    /// Stops when `trigger` resolves, and installs no signal handlers.
    ///
    /// ```
    /// # #[lifespan::lifespan] struct App {}
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// let (stop, stopped) = tokio::sync::oneshot::channel();
    /// let service = tokio::spawn(App::builder().stop_on(stopped).serve(()));
    /// stop.send(()).unwrap();
    /// service.await.unwrap()
    /// # }
    /// ```
    pub fn stop_on(mut self, trigger: impl Future + Send + 'static) -> Self {
        self.stop_on = Some(Box::pin(async { drop(trigger.await) }));
        self
    }

    /// Calls `listen` with each [`Event`] of the run, up to the phase `Stopped`; see there for an
    /// example. Any number of listeners can be added.
    ///
    /// It is called where the event happens, one call at a time, and the run waits for it. So it
    /// should be quick. A panic in it is ignored.
    pub fn on_event(mut self, listen: impl FnMut(Event<'_>) + Send + 'static) -> Self {
        self.on_event.push(Box::new(listen));
        self
    }

    /// Calls `report` with the [`Timeline`] of the start, however that ends, of reloads, and of the
    /// stop. The run waits for it, so it should be quick. `LIFESPAN_TIMELINE=1` prints them to
    /// stderr without this.
    pub fn on_timeline(mut self, report: impl FnMut(Timeline) + Send + 'static) -> Self {
        self.on_timeline = Some(Box::new(report));
        self
    }

    /// Logs an error, from a thread of its own, whenever the runtime runs no task for `limit`. It is
    /// off by default, or if `limit` is zero, and `LIFESPAN_WATCHDOG` overrides both.
    ///
    /// ```
    /// # #[lifespan::lifespan] struct App {}
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// let running = App::builder().watchdog(std::time::Duration::from_secs(1)).start().await?;
    /// # running.shutdown().await }
    /// ```
    pub fn watchdog(mut self, limit: Duration) -> Self {
        self.settings.watchdog = Some(limit);
        self
    }

    /// Starts no `#[task]`, of this struct or of those that it mounts.
    ///
    /// ```
    /// # use lifespan::{Task, lifespan};
    /// #[lifespan]
    /// struct App {
    ///     #[task(run = panic!("not in this test"))]
    ///     mailer: Task,
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// App::builder().without_tasks().scope(async |app| assert!(app.mailer().is_finished())).await
    /// # }
    /// ```
    pub fn without_tasks(mut self) -> Self {
        self.given.without_tasks = true;
        self
    }

    /// Sets what `at` and `claim` take for the time of day, for a test of a schedule. Without it
    /// they go by the system's clock, which in a test moves on with paused time.
    ///
    /// [`Claim`](crate::Claim) has an example.
    pub fn wall_clock(mut self, clock: WallClock) -> Self {
        self.clock = Clock(Some(clock));
        self
    }

    /// Runs a service until a signal, a failure or [`Handle::request_stop`].
    ///
    /// `servers` is one server, an `Option`, a tuple or a `Vec` of them, or `()` for a worker. Ports
    /// are bound after the last step. A signal is a clean stop, even during the start.
    ///
    /// ```
    /// # use lifespan::{Handle, Task, lifespan};
    /// #[lifespan]
    /// struct Worker {
    ///     #[task(run = { println!("the queue is empty"); Handle::request_stop(&app) }, once)]
    ///     consume: Task,
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// Worker::builder().serve(()).await
    /// # }
    /// ```
    pub async fn serve(self, servers: impl Servers<A>) -> Result<(), Error> {
        self.launch(Mode::Serve, ServerSet::specs_of(servers)).finished().await
    }

    /// Runs a job: starts, calls `body`, stops, and gives the body's value.
    ///
    /// A signal or a failure cancels the body, which is an error. If the body panics, the panic
    /// goes on after the teardown. If it gives an `Err` and the teardown fails too, the [`Error`]
    /// has both, the body's first; that is why its value must be `Debug`.
    ///
    /// ```
    /// # #[lifespan::lifespan] struct App { #[input] port: String }
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::BoxError> {
    /// // The first `?` is for the lifespan, and the second for the body.
    /// let port: u16 = App::builder("80".into()).run(async |app| app.port().parse()).await??;
    /// assert_eq!(port, 80);
    /// # Ok(()) }
    /// ```
    pub async fn run<R: fmt::Debug>(
        self,
        body: impl AsyncFnOnce(Handle<'_, A>) -> R,
    ) -> Result<R, Error> {
        Running::job(self.launch(Mode::Run, Vec::new()), body).await
    }

    /// Like [`run`](Self::run) without signal handlers, for a test or for embedding.
    ///
    /// ```
    /// # #[lifespan::lifespan] struct App { #[input] port: u16 }
    /// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
    /// App::builder(80).scope(async |app| assert_eq!(*app.port(), 80)).await
    /// # }
    /// ```
    pub async fn scope<R: fmt::Debug>(
        self,
        body: impl AsyncFnOnce(Handle<'_, A>) -> R,
    ) -> Result<R, Error> {
        Running::job(self.launch(Mode::Scope, Vec::new()), body).await
    }

    /// Starts, and leaves the stop to the caller. It installs no signal handlers. See [`Running`]
    /// for an example.
    pub async fn start(self) -> Result<Running<A>, Error> {
        Running::start(self.launch(Mode::Start, Vec::new())).await
    }

    /// What a mount keeps of its child's builder.
    pub(crate) fn into_child(self) -> Given {
        let of_the_run = [
            ("step_timeout", self.settings.step_timeout.is_some()),
            ("stop_timeout", self.settings.stop_timeout.is_some()),
            ("drain_delay", self.settings.drain_delay.is_some()),
            ("watchdog", self.settings.watchdog.is_some()),
            ("wall_clock", self.clock.0.is_some()),
            ("stop_on", self.stop_on.is_some()),
            ("on_event", !self.on_event.is_empty()),
            ("on_timeline", self.on_timeline.is_some()),
        ];
        let misplaced = of_the_run.into_iter().find_map(|(name, is_set)| is_set.then_some(name));
        Given { misplaced, ..self.given }
    }
}

impl<A> fmt::Debug for Builder<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Builder<{}>", std::any::type_name::<A>())
    }
}
