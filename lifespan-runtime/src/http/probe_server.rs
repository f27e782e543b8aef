//! A server for probes alone.

use std::net::SocketAddr;

use axum::Router;

use super::Address;
use super::hyper::{HttpServer, IntoConnect};
use crate::server::{ServerSpec, Servers};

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
pub struct ProbeServer(HttpServer);

impl ProbeServer {
    /// Every other path answers 404.
    pub fn new(address: impl Into<Address>) -> Self {
        let mut server = HttpServer::at(address.into(), |_| Router::new().into_connect());
        server.probes = true;
        Self(server)
    }

    /// Calls `listening` with the bound address, which is how to learn the port after asking for 0.
    pub fn on_listen(mut self, listening: impl FnOnce(SocketAddr) + Send + 'static) -> Self {
        self.0.on_listen = Some(Box::new(listening));
        self
    }
}

impl<A> Servers<A> for ProbeServer {
    fn collect(self, into: &mut Vec<ServerSpec>) {
        into.push(ServerSpec { only_probes: true, ..self.0.into_spec() });
    }
}

impl std::fmt::Debug for ProbeServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProbeServer").finish_non_exhaustive()
    }
}
