//! `grpc.health.v1.Health`, answered from the same checks as `/readyz`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use http::Uri;
use tokio::time::sleep;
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

pub(super) fn service(
    context: ServerContext,
    names: Arc<[&'static str]>,
) -> HealthServer<Reporter> {
    HealthServer::new(Reporter { context, names })
}

#[derive(Clone)]
pub(super) struct Reporter {
    context: ServerContext,
    names: Arc<[&'static str]>,
}

impl Reporter {
    async fn status(&self, name: &str) -> ServingStatus {
        if name == LIVENESS {
            return ServingStatus::Serving;
        }
        if !name.is_empty() && !self.names.contains(&name) {
            return ServingStatus::ServiceUnknown;
        }
        let checked = self.context.access.fields.reporter.checked_health();
        match self.context.gate.draining.run_until_cancelled(checked).await {
            Some(health) if health.is_ready() => ServingStatus::Serving,
            _ => ServingStatus::NotServing,
        }
    }

    /// `None` once the listeners close, so that a watcher does not hold up the stop. Any earlier,
    /// and clients would call again in a loop for the rest of the drain.
    async fn change(&self, name: &str, last: Option<ServingStatus>) -> Option<ServingStatus> {
        let gate = &self.context.gate;
        loop {
            let is_final = gate.draining.is_cancelled();
            let status = self.status(name).await;
            if Some(status) != last {
                return Some(status);
            }
            if is_final {
                gate.closing.cancelled().await;
                return None;
            }
            gate.draining.run_until_cancelled(sleep(WATCH_EVERY)).await;
        }
    }
}

#[tonic::async_trait]
impl Health for Reporter {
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
        let changes = stream::unfold(start, |(reporter, name, last)| async move {
            let status = reporter.change(&name, last).await?;
            Some((
                Ok(HealthCheckResponse { status: status.into() }),
                (reporter, name, Some(status)),
            ))
        });
        Ok(Response::new(changes.boxed()))
    }
}
