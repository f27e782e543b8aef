//! A server for probes alone.

use axum::Router;

use super::hyper::{self, IntoConnect};
use super::setters::shared_setters;
use super::settings::HttpSettings;
use crate::server::{Address, ServerSet, Servers};
use crate::state::Lifespan;

/// Answers `/livez` and `/readyz` on a port of its own, from before the first step until after the
/// last release, so that a slow start or stop is not taken for a dead process.
///
/// ```
/// # use lifespan::{ProbeServer, lifespan};
/// # #[lifespan] struct Worker {}
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let probes = ProbeServer::new("127.0.0.1:0").on_listen(|address| println!("{address}"));
/// Worker::builder()
/// #   .stop_on(tokio::time::sleep(std::time::Duration::from_millis(20)))
///     .serve(probes)
///     .await
/// # }
/// ```
#[must_use = "a server does nothing until it is given to `serve`"]
pub struct ProbeServer {
    address: Address,
    routes: Router,
    settings: HttpSettings,
}

impl ProbeServer {
    /// Every other path answers 404.
    pub fn new(address: impl Into<Address>) -> Self {
        let settings = HttpSettings { probes: Some(Default::default()), ..Default::default() };
        Self { address: address.into(), routes: Router::new(), settings }
    }

    /// Adds routes of your own, such as `/metrics`. They answer during the start and the stop too,
    /// so they have no state. The probes' paths come first.
    ///
    /// ```
    /// use axum::{Router, routing::get};
    ///
    /// let version = Router::new().route("/version", get(env!("CARGO_PKG_VERSION")));
    /// let probes = lifespan::ProbeServer::new("127.0.0.1:9000").routes(version);
    /// ```
    ///
    /// # Panics
    ///
    /// As `Router::merge` does, if two calls give the same route.
    pub fn routes(mut self, routes: Router) -> Self {
        self.routes = self.routes.merge(routes);
        self
    }

    shared_setters!(r#"lifespan::ProbeServer::new("127.0.0.1:0")"#);
}

impl<A: Lifespan> Servers<A> for ProbeServer {
    fn add_to(self, set: &mut ServerSet<A>) {
        let service = (self.address.into(), self.routes.into_connect());
        set.add_for_probes(|context| hyper::bind(service, self.settings, None, context));
    }
}

impl std::fmt::Debug for ProbeServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProbeServer").finish_non_exhaustive()
    }
}
