//! Requests to a router, without a socket.

use axum::Router;
use axum_test::TestServer;

use crate::axum::PerRequestLayer;
use crate::builder::Builder;
use crate::report::Error;
use crate::state::{Handle, Lifespan, Link, RouterState};

/// Starts the lifespan, lends `test` a client of `router` and a handle to the state, and stops.
///
/// A panic in `test` or in a handler, such as a failed assertion, goes on after the teardown.
///
/// # Errors
///
/// If anything fails between the first acquire and the last release. A task that fails also
/// cancels `test`.
///
/// ```
/// use axum::{Router, routing::get};
/// use lifespan::{lifespan, testing};
///
/// #[lifespan]
/// struct App {
///     #[resource(acquire = std::env::var("GREETING")?)]
///     greeting: String,
/// }
///
/// async fn greet(greeting: app::Greeting<'_>) -> String {
///     greeting.to_string()
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let builder = App::builder().with_greeting("Hello".into());
/// testing::client(builder, Router::new().route("/", get(greet)), async |client, app| {
///     client.get("/").await.assert_text(app.greeting());
/// })
/// .await
/// # }
/// ```
pub async fn client<A: Lifespan, R: std::fmt::Debug>(
    builder: impl Into<Builder<A>>,
    router: Router<Link<A>>,
    test: impl AsyncFnOnce(&mut TestServer, Handle<'_, A>) -> R,
) -> Result<R, Error> {
    client_with(builder, |link| router.with_state(link), test).await
}

/// Like [`client`], for a router whose state is the `Refs` that `from_ref` generates, as in
/// [`Server::with_state`](crate::axum::Server::with_state).
///
/// # Errors
///
/// As for [`client`].
///
/// ```
/// use axum::{Router, extract::State, routing::get};
/// use lifespan::{lifespan, testing};
///
/// #[lifespan]
/// struct App {
///     #[input(from_ref)]
///     greeting: String,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let router: Router<app::Refs> = Router::new().route("/", get(async |text: State<String>| text.0));
/// testing::client_with_state(App::builder("Hello".into()), router, async |client, _| {
///     client.get("/").await.assert_text("Hello");
/// })
/// .await
/// # }
/// ```
pub async fn client_with_state<A: Lifespan, S, R: std::fmt::Debug>(
    builder: impl Into<Builder<A>>,
    router: Router<S>,
    test: impl AsyncFnOnce(&mut TestServer, Handle<'_, A>) -> R,
) -> Result<R, Error>
where
    S: RouterState<Root = A> + Clone + Send + Sync + 'static,
    S: for<'a, 'h> From<&'a Handle<'h, A>>,
{
    lend_client(builder.into(), |app| router.with_state(S::from(app)), test).await
}

/// Like [`client`], for a router that is made from the link, as in
/// [`Server::with`](crate::axum::Server::with).
///
/// # Errors
///
/// As for [`client`].
///
/// ```
/// use axum::{Router, routing::get};
/// use lifespan::{Link, lifespan, testing};
///
/// #[lifespan]
/// struct Billing {}
///
/// #[lifespan]
/// struct App {
///     #[mount(with = Billing::builder())]
///     billing: Billing,
/// }
///
/// fn router(link: Link<App>) -> Router {
///     let billing = Router::new().route("/", get(async || "no invoices"));
///     Router::new().nest("/billing", billing.with_state(link.mount::<app::Billing>()))
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// testing::client_with(App::builder(), router, async |client, _| {
///     client.get("/billing").await.assert_text("no invoices");
/// })
/// .await
/// # }
/// ```
pub async fn client_with<A: Lifespan, R: std::fmt::Debug>(
    builder: impl Into<Builder<A>>,
    router: impl FnOnce(Link<A>) -> Router,
    test: impl AsyncFnOnce(&mut TestServer, Handle<'_, A>) -> R,
) -> Result<R, Error> {
    lend_client(builder.into(), |app| router(Handle::link(app)), test).await
}

async fn lend_client<A: Lifespan, R: std::fmt::Debug>(
    builder: Builder<A>,
    router: impl FnOnce(&Handle<'_, A>) -> Router,
    test: impl AsyncFnOnce(&mut TestServer, Handle<'_, A>) -> R,
) -> Result<R, Error> {
    let body = async |app: Handle<'_, A>| {
        let router = router(&app).layer(PerRequestLayer);
        test(&mut TestServer::builder().mock_transport().build(router), app).await
    };
    builder.scope(body).await
}
