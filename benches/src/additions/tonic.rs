//! Each feature under tonic. The health check serves as a method that takes a string.

use anyhow::Result;
use lifespan::Link;
use lifespan::tonic::Server;
use prost::Message;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest as Question, HealthCheckResponse as Answer};

use super::work::{self, Feature, InFlight, Plain, REFUSAL, Scoped, scoped};
use crate::child::announce;
use crate::servers::{ANY_PORT, listen};

pub(super) const PATH: &str = "/grpc.health.v1.Health/Check";

/// For h2load.
pub(super) const CLIENT: &[&str] =
    &["-c4", "-m8", "-Hcontent-type: application/grpc", "-Hte: trailers"];

/// A request's body.
pub(super) fn message(service: String) -> Vec<u8> {
    let message = Question { service }.encode_to_vec();
    [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat()
}

enum Service {
    Plain,
    Scoped(Feature, Link<Scoped>),
    ByHand(Feature),
}

#[tonic::async_trait]
impl Health for Service {
    async fn check(&self, request: Request<Question>) -> Result<Response<Answer>, Status> {
        let size = request.get_ref().service.len();
        match self {
            Self::Plain => {}
            Self::Scoped(Feature::Provider, link) => {
                link.per_request::<scoped::Sizes>(&request).await?.push(size);
            }
            Self::Scoped(Feature::Event, link) => {
                link.per_request::<scoped::Failing>(&request).await?;
            }
            Self::Scoped(_, link) => drop(link.per_request::<scoped::User>(&request).await?),
            Self::ByHand(Feature::Provider) => work::audit_by_hand(size).await,
            Self::ByHand(Feature::Event) => {
                work::fail_by_hand();
                return Err(Status::internal("internal error"));
            }
            Self::ByHand(Feature::Metrics) => drop(InFlight::new()),
            Self::ByHand(_) => {
                let user = work::sign_in(request.metadata().get("x-user"));
                user.ok_or_else(|| Status::unauthenticated(REFUSAL))?;
            }
        }
        Ok(Response::new(Answer::default()))
    }

    type WatchStream = tonic::codegen::BoxStream<Answer>;

    async fn watch(&self, _: Request<Question>) -> Result<Response<Self::WatchStream>, Status> {
        Err(Status::unimplemented("only `check` is timed"))
    }
}

pub(super) async fn with_lifespan(feature: Feature) -> Result<()> {
    if feature.is_per_request() {
        let service = move |link| HealthServer::new(Service::Scoped(feature, link));
        let server = Server::new(ANY_PORT, service).on_listen(announce);
        return Ok(work::scoped_builder().serve(server).await?);
    }
    let server = Server::new(ANY_PORT, |_| HealthServer::new(Service::Plain));
    Ok(Plain::builder().serve(server.on_listen(announce)).await?)
}

pub(super) async fn by_hand(feature: Feature) -> Result<()> {
    let incoming = TcpIncoming::from(listen().await?).with_nodelay(Some(true));
    let service = HealthServer::new(Service::ByHand(feature));
    Ok(tonic::transport::Server::builder().serve_with_incoming(service, incoming).await?)
}
