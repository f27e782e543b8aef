//! `grpc.health.v1.Health`, answered from the same checks as `/readyz`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use http::Uri;
use tokio::time::timeout;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::server::ServerContext;

/// Checks run only when someone asks, so a watcher asks this often.
const WATCH_EVERY: Duration = Duration::from_secs(1);

/// The name that answers as `/livez` does.
const LIVENESS: &str = "liveness";

pub(super) fn is_for(uri: &Uri) -> bool {
    uri.path().starts_with("/grpc.health.v1.Health/")
}

pub(super) fn is_check(uri: &Uri) -> bool {
    uri.path() == "/grpc.health.v1.Health/Check"
}

pub(super) fn service(
    context: ServerContext,
    names: Arc<[&'static str]>,
) -> HealthServer<HealthService> {
    HealthServer::new(HealthService { context, names })
}

#[derive(Clone)]
pub(super) struct HealthService {
    context: ServerContext,
    names: Arc<[&'static str]>,
}

impl HealthService {
    async fn status(&self, name: &str) -> ServingStatus {
        if name == LIVENESS {
            return ServingStatus::Serving;
        }
        if !name.is_empty() && !self.names.contains(&name) {
            return ServingStatus::ServiceUnknown;
        }
        tokio::select! {
            biased;
            () = self.context.draining() => ServingStatus::NotServing,
            health = self.context.checked_health() => {
                if health.is_ready() { ServingStatus::Serving } else { ServingStatus::NotServing }
            }
        }
    }

    /// `None` once the listeners close, so that a watcher does not hold up the stop. Any earlier,
    /// and clients would call again in a loop for the rest of the drain.
    async fn change(&self, name: &str, last: Option<ServingStatus>) -> Option<ServingStatus> {
        let draining = self.context.draining();
        loop {
            let is_final = draining.is_requested();
            let status = self.status(name).await;
            if Some(status) != last {
                return Some(status);
            }
            if is_final {
                self.context.closing().await;
                return None;
            }
            let _ = timeout(WATCH_EVERY, &draining).await;
        }
    }
}

#[tonic::async_trait]
impl Health for HealthService {
    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match self.status(&request.get_ref().service).await {
            ServingStatus::ServiceUnknown => Err(Status::not_found("no such service")),
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let start = (self.clone(), request.into_inner().service, None);
        let changes = stream::unfold(start, |(service, name, last)| async move {
            let status = service.change(&name, last).await?;
            Some((Ok(HealthCheckResponse { status: status.into() }), (service, name, Some(status))))
        });
        Ok(Response::new(changes.boxed()))
    }
}
