//! The macros, documented here so that their examples can run and link to the runtime.

/// Makes a struct of extractors one extractor, for each framework whose feature is on.
///
/// Its fields are handles or the framework's own extractors, and are extracted in order; the first
/// rejection is the response. With axum, none may read the body. The struct's lifetime keeps the
/// handles inside the request. Write `#[extract(crate = path)]` if the dependency is renamed.
///
/// ```
/// use axum::{Router, extract::Path, routing::get};
/// use lifespan::{Extract, Link, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[input]
///     greeting: String,
/// }
///
/// #[derive(Extract)]
/// struct Visit<'a> {
///     greeting: app::Greeting<'a>,
///     name: Path<String>,
/// }
///
/// async fn greet(visit: Visit<'_>) -> String {
///     format!("{}, {}", *visit.greeting, visit.name.0)
/// }
///
/// # fn main() {
/// let router: Router<Link<App>> = Router::new().route("/{name}", get(greet));
/// # }
/// ```
pub use lifespan_macros::Extract;
/// Explains why axum refuses a function as a handler or as middleware.
///
/// axum says only that `Handler` is not implemented. This checks each argument, the output and the
/// future separately, so that the error points at the cause. It leaves the function as it is. Use
/// it in place of axum's own `debug_handler`, which rejects the `'_` of `Db<'_>`.
///
/// A function whose last argument is `Next` is checked as middleware. To find an extractor that
/// belongs to another lifespan, name the router's state with `state = Type`, unless there is a
/// `State<_>` argument. `crate = path` is for a renamed dependency.
///
/// ```
/// use lifespan::{Link, debug_handler, lifespan};
///
/// #[lifespan]
/// struct App {
///     #[input]
///     greeting: String,
/// }
///
/// #[debug_handler(state = Link<App>)]
/// async fn greet(greeting: app::Greeting<'_>, name: String) -> String {
///     format!("{}, {name}", *greeting)
/// }
/// # fn main() {}
/// ```
#[cfg(feature = "axum")]
pub use lifespan_macros::debug_handler;
/// Declares a service's state: what is acquired, in which order, and how it is released.
///
/// Fields read like `let` statements. An expression sees the fields above it as `&T`, and says
/// `.await` and `?` itself. Start-up goes down the struct, and teardown goes back up.
///
/// ```
/// use lifespan::{Task, lifespan};
/// use tokio::net::TcpListener;
///
/// #[lifespan]
/// struct App {
///     #[input]
///     host: String,
///
///     /// Shown on the accessor and on the extractor.
///     #[resource(acquire = TcpListener::bind(format!("{host}:0")).await?, timeout = "5s")]
///     listener: TcpListener,
///
///     #[hook(on_shutdown = println!("leaving {}", listener.local_addr()?))]
///     farewell: (),
///
///     #[task(run = println!("still on {host}"), every = "1m")]
///     heartbeat: Task,
/// }
///
/// #[lifespan::main]
/// async fn main() -> Result<(), lifespan::BoxError> {
///     let builder = App::builder("127.0.0.1".into());
///     let address = builder.scope(async |app| app.listener().local_addr()).await??;
///     assert!(address.ip().is_loopback());
///     Ok(())
/// }
/// ```
///
/// # Fields
///
/// Each has exactly one of these attributes. Its type is `Send + Sync + 'static`; a per-request or
/// taken one need not be `Sync`.
///
/// | attribute | type | what it is |
/// |---|---|---|
/// | `#[input]` | `T` | An argument of `builder(..)`, in declaration order. |
/// | `#[resource(acquire = ..)]` | `T` | Acquired at its turn, and released or dropped at its turn. |
/// | `#[task(run = ..)]` | [`Task`](crate::Task) | Starts after all other fields, and ends before any is released. |
/// | `#[hook(on_startup = .., on_drain = .., on_shutdown = ..)]` | `()` | Code without a value; any one key is enough. |
/// | `#[mount(with = Child::builder(..))]` | `Child` | Another lifespan, started and stopped at its turn. |
/// | `#[per_request(acquire = ..)]` | `T` | Made on first use in a request; see [`PerRequest`](crate::PerRequest). |
///
/// | further key | on | meaning |
/// |---|---|---|
/// | `with = ..` | resource, per-request | A [`Provider`](crate::Provider), in place of `acquire`. |
/// | `release = ..` | resource, per-request | Gets its own field by value, and must give `()`. |
/// | `check = ..` | resource | Runs after `acquire`, and for readiness. It fails through `?`. |
/// | `timeout`, `release_timeout` | resource, hook, per-request | `"10s"`, a `Duration`, or `none`. |
/// | `check_timeout` | resource | Bounds each check. |
/// | `retry = 3` | resource, mount | That many more attempts, or a [`Retry`](crate::Retry). |
/// | `when = ..` | resource, task, hook, mount | Switches it off. A resource or a mount is then an `Option`. |
/// | `on_error = degrade` | resource, mount | An `Option` that is `None` until a retry in the background succeeds. |
/// | `on_error = restart` | resource, task | Acquires or runs it again, where by default its loss stops the service. |
/// | `reload`, `reload_every = "10m"`, `reload_on = stream` | resource | Acquired again at each [reload](crate::Link::reload), and on this timer or stream. |
/// | `on_change = rebuild` or `keep` | resource, task, mount | What happens to it when a field that it mentions is replaced. |
/// | `from_ref` | input, resource | axum's `FromRef` finds it in the router state `Refs`. |
/// | `shared` | per-request | Read-only, so that middleware, handlers and later fields can all have it. |
/// | `every = "30s"`, `workers = 4`, `once` | task | Repeats it, runs copies, or lets it finish. |
/// | `at = "0 3 * * *"`, `zone = "Europe/Berlin"` | task | Runs it on a cron schedule. They need the feature `cron`. |
/// | `first_after = "5m"`, `jitter = "30s"` | periodic task | Delays the first run of `every`, or each run at random. |
/// | `timeout`, `on_error = skip` | periodic task | Bounds one run; goes on after a failed one, as `at` does by default. |
/// | `claim = ..` | periodic task | A [`Claim`](crate::Claim), which gives each run to one replica. |
/// | `stop_early` | task | It is told to stop when the listeners close, and not after the requests. |
/// | `blocking` | resource, hook, task | Its expressions are synchronous, and run on a thread. |
/// | `take = [a]` | resource, task, mount | Gets that earlier field by value. |
/// | `after = [a]` | all but input | Depends on that earlier field without mentioning it. |
///
/// | name | in | what it is |
/// |---|---|---|
/// | `cx` | `acquire` of a resource | A [`Cx`](crate::Cx), for clean-ups and helpers. |
/// | `stop` | `run` | A [`Stop`](crate::Stop). A task that does not mention it is cancelled. |
/// | `app` | `run` | A [`Handle`](crate::Handle) to the whole state. |
/// | `request` | `acquire` of a per-request field | The request's head. |
/// | `outcome` | `release` of a per-request field | An [`Outcome`](crate::Outcome). |
///
/// # What is generated
///
/// - `App::builder(inputs..)`, with the methods of [`Builder`](crate::Builder), and a
///   `with_<field>(value)` that replaces each resource or mount.
/// - An accessor for each field: `fn listener(&self) -> &TcpListener`.
/// - A module of extractors, named after the struct: `app::Listener<'_>`.
/// - `App::plan()`, which gives the [`Plan`](crate::Plan) without starting anything.
///
/// Hooks, taken fields and fields whose names start with `_` get no accessor and no extractor.
///
/// # Options
///
/// | option | meaning |
/// |---|---|
/// | `concurrent` | Starts each field once those that it mentions are up, and releases it likewise. |
/// | `module = name` | Names the module of extractors. |
/// | `crate = path` | Where this crate is, if the dependency is renamed. |
pub use lifespan_macros::lifespan;
/// Runs an `async fn main` on a new tokio runtime, and turns its result into the exit code.
///
/// Unlike `#[tokio::main]`, it waits for teardowns that are still in progress when `main` returns,
/// and does not wait for a thread that a stop has given up on. `main` returns `()`, an `ExitCode`
/// or a `Result`. An error is printed, and the exit code is that of
/// [`Error::exit_code`](crate::Error::exit_code), even if it is wrapped in another error, or else 1.
///
/// The options are `flavor = "current_thread"`, `worker_threads = n` and `crate = path`.
///
/// ```
/// #[lifespan::lifespan]
/// struct App {
///     #[input]
///     name: &'static str,
/// }
///
/// #[lifespan::main(worker_threads = 2)]
/// async fn main() -> Result<(), lifespan::Error> {
///     App::builder("report").run(async |app| println!("running {}", app.name())).await
/// }
/// ```
pub use lifespan_macros::main;
