//! What tonic would generate from `notes.proto`, written out so that building needs no protoc.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::Stream;
use futures_util::future::BoxFuture;
pub use futures_util::stream::BoxStream;
use tonic::body::Body;
use tonic::codegen::http;
use tonic::server::{Grpc, NamedService};
use tonic::transport::{Channel, Endpoint};
use tonic::{IntoRequest, Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;
use tower::{Service, service_fn};

pub const SERVICE_NAME: &str = "notes.Notes";

pub type Answer<T> = Result<Response<T>, Status>;
pub type Texts = BoxStream<'static, Result<String, Status>>;

#[tonic::async_trait]
pub trait Notes: Send + Sync + 'static {
    async fn add(&self, _: Request<String>) -> Answer<String> {
        Err(Status::unimplemented(""))
    }

    async fn follow(&self, _: Request<String>) -> Answer<Texts> {
        Err(Status::unimplemented(""))
    }

    async fn import(&self, _: Request<Streaming<String>>) -> Answer<String> {
        Err(Status::unimplemented(""))
    }
}

#[derive(Clone)]
pub struct NotesServer(Arc<dyn Notes>);

impl NotesServer {
    pub fn new(notes: impl Notes) -> Self {
        Self(Arc::new(notes))
    }
}

impl NamedService for NotesServer {
    const NAME: &str = SERVICE_NAME;
}

impl Service<http::Request<Body>> for NotesServer {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let notes = self.0.clone();
        Box::pin(async move {
            let mut grpc = Grpc::new(ProstCodec::<String, String>::default());
            Ok(match request.uri().path() {
                "/notes.Notes/Add" => grpc.unary(service_fn(|r| notes.add(r)), request).await,
                "/notes.Notes/Follow" => {
                    grpc.server_streaming(service_fn(|r| notes.follow(r)), request).await
                }
                "/notes.Notes/Import" => {
                    grpc.client_streaming(service_fn(|r| notes.import(r)), request).await
                }
                _ => Status::unimplemented("").into_http(),
            })
        })
    }
}

pub async fn channel(address: SocketAddr) -> Channel {
    Endpoint::from_shared(format!("http://{address}")).unwrap().connect().await.unwrap()
}

#[derive(Clone)]
pub struct NotesClient(pub Channel);

impl NotesClient {
    pub async fn connect(address: SocketAddr) -> Self {
        Self(channel(address).await)
    }

    pub async fn add(&self, request: impl IntoRequest<String>) -> Result<String, Status> {
        let (request, path) = (request.into_request(), path("Add"));
        let answer = self.ready().await.unary(request, path, ProstCodec::default()).await;
        answer.map(Response::into_inner)
    }

    pub async fn follow(&self, text: String) -> Result<Streaming<String>, Status> {
        let (request, path) = (Request::new(text), path("Follow"));
        let answer =
            self.ready().await.server_streaming(request, path, ProstCodec::default()).await;
        answer.map(Response::into_inner)
    }

    pub async fn import(
        &self,
        texts: impl Stream<Item = String> + Send + 'static,
    ) -> Result<String, Status> {
        let (request, path) = (Request::new(texts), path("Import"));
        let answer =
            self.ready().await.client_streaming(request, path, ProstCodec::default()).await;
        answer.map(Response::into_inner)
    }

    async fn ready(&self) -> tonic::client::Grpc<Channel> {
        let mut grpc = tonic::client::Grpc::new(self.0.clone());
        grpc.ready().await.unwrap();
        grpc
    }
}

fn path(method: &str) -> http::uri::PathAndQuery {
    format!("/{SERVICE_NAME}/{method}").parse().unwrap()
}
