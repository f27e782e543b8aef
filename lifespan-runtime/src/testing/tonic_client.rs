//! Calls to a gRPC service, without a socket.

use std::sync::Arc;

use axum::Router;
use tonic::service::Routes;

use crate::axum::PerRequestLayer;
use crate::base::sync::Mutex;
use crate::builder::Builder;
use crate::http::hyper::Request;
use crate::report::Error;
use crate::state::{Handle, Lifespan, Link};
use crate::tonic::{GrpcService, respond_in_process};

/// Like [`client`](super::client), for what [`tonic::Server::new`](crate::tonic::Server::new) takes.
/// Give the `Routes` to a generated client in place of its `Channel`.
///
/// Streams work in both directions, and a call's `grpc-timeout` is kept.
///
/// # Errors
///
/// As for [`client`](super::client).
///
/// ```
/// use lifespan::{lifespan, testing};
/// use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
///
/// #[lifespan]
/// struct App {}
///
/// # #[tokio::main] async fn main() -> Result<(), lifespan::Error> {
/// let service = |_link| tonic_health::server::health_reporter().1;
/// testing::tonic_client(App::builder(), service, async |channel, _| {
///     HealthClient::new(channel).check(HealthCheckRequest::default()).await.unwrap();
/// })
/// .await
/// # }
/// ```
pub async fn tonic_client<A: Lifespan, S: GrpcService, R: std::fmt::Debug>(
    builder: impl Into<Builder<A>>,
    service: impl FnOnce(Link<A>) -> S,
    test: impl AsyncFnOnce(Routes, Handle<'_, A>) -> R,
) -> Result<R, Error> {
    let body = async |app: Handle<'_, A>| {
        let respond = Arc::new(Mutex::new(respond_in_process(service(Handle::link(&app))).await));
        let router = Router::new().fallback(move |request: Request| respond.lock()(request));
        test(router.layer(PerRequestLayer).into(), app).await
    };
    builder.into().scope(body).await
}
