//! The same routes on each kind of server.

use std::any::Any;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::{HttpMessage, HttpResponse, web};
use axum::body::{Body, Bytes};
use axum::routing::get;
use axum::{Extension, Router};
use futures_util::{Stream, StreamExt, stream};
use lifespan::axum::PerRequestLayer;
use lifespan::{Handle, Link};
use lifespan_tests::client::{self, Http1};
use lifespan_tests::grpc::{Answer, Notes, NotesClient, NotesServer, Texts};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic::service::interceptor::InterceptedService;
use tonic::{Code, Request, Response};

use super::{App, World, app};
use crate::served::{ANY_PORT, Served};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Axum,
    /// `axum::serve` with nothing of ours, so without per-request fields.
    AxumServe,
    AxumServeWithLayer,
    Actix,
    Tonic,
}

pub const KINDS: [Kind; 5] =
    [Kind::Axum, Kind::AxumServe, Kind::AxumServeWithLayer, Kind::Actix, Kind::Tonic];

/// The `config` that the middleware saw. It then lets go of its handle, and reloads.
#[derive(Clone, Copy)]
struct Early(u32);

pub fn seen([early, derived, whole]: [u32; 3], stamp: Option<u32>, newest: u32) -> String {
    format!("middleware {early}, field {derived}, state {whole}, stamp {stamp:?}, link {newest}")
}

async fn across(early: Early, derived: u32, app: Handle<'_, App>, stamp: Option<u32>) -> String {
    let newest = *Handle::link(&app).get().unwrap().config();
    // Gives a release that comes too soon the time to show.
    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    app.world().events.push("answering");
    seen([early.0, derived, *app.config()], stamp, newest)
}

async fn reload(config: app::Config<'_>) -> String {
    let reloaded = Handle::link(&config).reload().await.unwrap();
    format!("{}, replaced {}", *config, Vec::from_iter(reloaded.fields()).join(" "))
}

async fn endless<T: From<&'static str>, E>(
    app: Handle<'_, App>,
) -> impl Stream<Item = Result<T, E>> + use<T, E> {
    Handle::link(&app).reload().await.unwrap();
    app.world().events.push("answering");
    stream::iter([Ok("first".into())]).chain(stream::pending())
}

async fn broker(broker: app::Broker<'_>) -> &'static str {
    *broker
}

async fn channel(channel: app::Channel<'_>) -> &'static str {
    *channel
}

fn axum_router(link: Link<App>, has_per_request_fields: bool) -> Router {
    use axum::extract::Request;
    use axum::middleware::{Next, from_fn_with_state};

    async fn early(
        config: app::Config<'_>,
        mut request: Request,
        next: Next,
    ) -> axum::response::Response {
        request.extensions_mut().insert(Early(*config));
        let link = Handle::link(&config);
        drop(config);
        link.reload().await.unwrap();
        next.run(request).await
    }
    async fn plain(
        early: Extension<Early>,
        derived: app::Derived<'_>,
        app: Handle<'_, App>,
    ) -> String {
        across(early.0, *derived, app, None).await
    }
    async fn stamped(
        early: Extension<Early>,
        stamp: app::Stamp<'_>,
        derived: app::Derived<'_>,
        app: Handle<'_, App>,
    ) -> String {
        across(early.0, *derived, app, Some(*stamp)).await
    }
    async fn stream(app: Handle<'_, App>) -> Body {
        Body::from_stream(endless::<Bytes, Infallible>(app).await)
    }

    let across = if has_per_request_fields { get(stamped) } else { get(plain) };
    Router::new()
        .route("/across", across.layer(from_fn_with_state(link, early)))
        .route("/stream", get(stream))
        .route("/reload", get(reload))
        .route("/broker", get(broker))
        .route("/channel", get(channel))
        .with_state(link)
}

fn actix_routes(routes: &mut web::ServiceConfig) {
    use actix_web::middleware::{Next, from_fn};

    async fn early(
        config: app::Config<'_>,
        request: ServiceRequest,
        next: Next<BoxBody>,
    ) -> actix_web::Result<ServiceResponse> {
        request.extensions_mut().insert(Early(*config));
        let link = Handle::link(&config);
        drop(config);
        link.reload().await.unwrap();
        next.call(request).await
    }
    async fn stamped(
        early: web::ReqData<Early>,
        stamp: app::Stamp<'_>,
        derived: app::Derived<'_>,
        app: Handle<'_, App>,
    ) -> String {
        across(*early, *derived, app, Some(*stamp)).await
    }
    async fn stream(app: Handle<'_, App>) -> HttpResponse {
        HttpResponse::Ok().streaming(endless::<Bytes, Infallible>(app).await)
    }

    routes
        .service(web::resource("/across").get(stamped).wrap(from_fn(early)))
        .route("/stream", web::get().to(stream))
        .route("/reload", web::get().to(reload))
        .route("/broker", web::get().to(broker))
        .route("/channel", web::get().to(channel));
}

/// `add` takes the path as its message.
struct Grpc(Link<App>);

#[tonic::async_trait]
impl Notes for Grpc {
    async fn add(&self, request: Request<String>) -> Answer<String> {
        let link = &self.0;
        Ok(Response::new(match request.get_ref().as_str() {
            "/across" => {
                // An interceptor cannot await, so the reload is here.
                link.reload().await.unwrap();
                let early = *request.extensions().get().unwrap();
                let stamp = *link.per_request::<app::Stamp>(&request).await?;
                let derived = *link.field_for::<app::Derived>(&request)?;
                across(early, derived, link.get_for(&request)?, Some(stamp)).await
            }
            "/reload" => reload(link.field_for::<app::Config>(&request)?).await,
            "/broker" => broker(link.field_for::<app::Broker>(&request)?).await.into(),
            _ => channel(link.per_request::<app::Channel>(&request).await?).await.into(),
        }))
    }

    async fn follow(&self, request: Request<String>) -> Answer<Texts> {
        Ok(Response::new(endless(self.0.get_for(&request)?).await.boxed()))
    }
}

fn tonic_server() -> lifespan::tonic::Server<App> {
    lifespan::tonic::Server::new(ANY_PORT, |link: Link<App>| {
        InterceptedService::new(NotesServer::new(Grpc(link)), move |mut request: Request<()>| {
            let early = Early(*link.field_for::<app::Config>(&request)?);
            request.extensions_mut().insert(early);
            Ok(request)
        })
    })
}

pub struct Service {
    pub world: Arc<World>,
    kind: Kind,
    address: SocketAddr,
    _running: Box<dyn Any>,
}

impl Service {
    pub async fn start(kind: Kind) -> Self {
        let world = Arc::new(World::default());
        let builder = App::builder(world.clone());
        let served = match kind {
            Kind::Axum => {
                let server = lifespan::axum::Server::with(ANY_PORT, |link| axum_router(link, true));
                Served::start(builder, server).await
            }
            Kind::Actix => {
                let app = || actix_web::App::new().configure(actix_routes);
                Served::start(builder, lifespan::actix::Server::new(ANY_PORT, app).workers(1)).await
            }
            Kind::Tonic => Served::start(builder, tonic_server()).await,
            Kind::AxumServe | Kind::AxumServeWithLayer => {
                let running = builder.start().await.unwrap();
                let link = Handle::link(&running.handle());
                let router = match kind {
                    Kind::AxumServe => axum_router(link, false),
                    _ => axum_router(link, true).layer(PerRequestLayer),
                };
                let listener = TcpListener::bind(ANY_PORT).await.unwrap();
                let (address, mut server) = (listener.local_addr().unwrap(), JoinSet::new());
                server.spawn(axum::serve(listener, router).into_future());
                return Self { world, kind, address, _running: Box::new((server, running)) };
            }
        };
        Self { world, kind, address: served.address, _running: Box::new(served) }
    }

    /// The status, as HTTP would have it, and the body.
    pub async fn ask(&self, path: &str) -> (u16, String) {
        if self.kind != Kind::Tonic {
            let response = client::get(self.address, path).await.unwrap();
            return (response.status, response.body);
        }
        match NotesClient::connect(self.address).await.add(path.to_owned()).await {
            Ok(text) => (200, text),
            Err(status) if status.code() == Code::Unavailable => (503, status.message().into()),
            Err(status) => (500, status.message().into()),
        }
    }

    /// Reads the first piece of an endless response, which stays open until the result is dropped.
    pub async fn open_stream(&self) -> Box<dyn Any> {
        if self.kind == Kind::Tonic {
            let client = NotesClient::connect(self.address).await;
            let mut texts = client.follow(String::new()).await.unwrap();
            assert_eq!(texts.message().await.unwrap().unwrap(), "first");
            return Box::new((client, texts));
        }
        let mut client = Http1::connect(self.address).await.unwrap();
        client.send_get("/stream").await.unwrap();
        assert_eq!(client.head().await.unwrap().status, 200);
        assert_eq!(client.chunk().await.unwrap().unwrap(), b"first");
        Box::new(client)
    }
}
