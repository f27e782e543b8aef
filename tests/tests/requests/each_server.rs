//! The same routes on each kind of server, over a pool of two.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix_web::middleware::DefaultHeaders;
use actix_web::{HttpResponse, web};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use lifespan::axum::PerRequestLayer;
use lifespan::{Handle, Link, lifespan};
use lifespan_tests::{Events, soon};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::JoinSet;
use tower::{Layer, ServiceExt};
use tower_http::cors::CorsLayer;
use tower_http::request_id::PropagateRequestIdLayer;

pub const POOL: usize = 2;

/// The body limit of `/small`.
pub const SMALL: usize = 16;

/// What `/doomed` answers with, before its commit fails.
pub const OF_THE_SUCCESS: [(&str, &str); 6] = [
    ("set-cookie", "order=1"),
    ("location", "/orders/1"),
    ("etag", "\"1\""),
    ("cache-control", "max-age=60"),
    ("content-encoding", "gzip"),
    ("content-type", "application/json"),
];
pub const OF_ANY_RESPONSE: [(&str, &str); 2] =
    [("content-security-policy", "default-src 'none'"), ("traceparent", "00-1-2-01")];

#[lifespan]
struct App {
    #[input]
    events: Events,
    #[input]
    pool: Arc<Semaphore>,
    #[per_request(acquire = pool.clone().acquire_owned().await?)]
    connection: OwnedSemaphorePermit,
    #[per_request(acquire = (), release = Err::<(), _>("cannot commit")?)]
    doomed: (),
}

/// Goes before `Connection`, to tell that a request has reached its extractors.
struct Arrived;

impl axum::extract::FromRequestParts<Link<App>> for Arrived {
    type Rejection = lifespan::Unavailable;

    async fn from_request_parts(
        _: &mut axum::http::request::Parts,
        link: &Link<App>,
    ) -> Result<Self, Self::Rejection> {
        link.get()?.events().push("arrived");
        Ok(Self)
    }
}

impl actix_web::FromRequest for Arrived {
    type Error = lifespan::Unavailable;
    type Future = std::future::Ready<Result<Self, Self::Error>>;

    fn from_request(
        request: &actix_web::HttpRequest,
        _: &mut actix_web::dev::Payload,
    ) -> Self::Future {
        let app = request.app_data::<Link<App>>().unwrap().get();
        std::future::ready(app.map(|app| app.events().push("arrived")).map(|()| Self))
    }
}

async fn store(_: Arrived, _connection: app::Connection<'_>, body: Bytes) -> Vec<u8> {
    body.into()
}

fn router() -> Router<Link<App>> {
    Router::new()
        .route("/store", post(store))
        .route("/layered", post(store).layer(PerRequestLayer))
        .route("/small", post(store).layer(DefaultBodyLimit::max(SMALL)))
        .route("/echo", post(async |_: app::Connection<'_>, body: Body| body))
        .route("/doomed", post(async |_: app::Doomed<'_>| (OF_THE_SUCCESS, OF_ANY_RESPONSE, "{}")))
        .layer(CorsLayer::permissive().vary([axum::http::header::ORIGIN]))
        .layer(PropagateRequestIdLayer::x_request_id())
}

fn actix_routes(routes: &mut web::ServiceConfig) {
    async fn echo(_: app::Connection<'_>, body: web::Payload) -> HttpResponse {
        HttpResponse::Ok().streaming(body)
    }

    async fn doomed(_: app::Doomed<'_>) -> HttpResponse {
        let mut response = HttpResponse::Ok();
        for header in OF_THE_SUCCESS.into_iter().chain(OF_ANY_RESPONSE) {
            response.insert_header(header);
        }
        response.body("{}")
    }

    let layers = DefaultHeaders::new()
        .add(("access-control-allow-origin", "*"))
        .add(("vary", "origin"))
        .add(("x-request-id", "7"));
    routes
        .route("/store", web::post().to(store))
        .service(web::resource("/small").app_data(web::PayloadConfig::new(SMALL)).post(store))
        .route("/echo", web::post().to(echo))
        .service(web::resource("/doomed").wrap(layers).post(doomed));
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Axum,
    Actix,
    /// hyper, with `PerRequestLayer` around the router.
    Own,
}

pub const KINDS: [Kind; 3] = [Kind::Axum, Kind::Actix, Kind::Own];

pub struct Served {
    pub address: SocketAddr,
    pub pool: Arc<Semaphore>,
    events: Events,
    _server: JoinSet<Result<(), lifespan::Error>>,
}

impl Served {
    pub async fn start(kind: Kind) -> Self {
        Self::with_upload_timeout(kind, Duration::MAX).await
    }

    pub async fn with_upload_timeout(kind: Kind, limit: Duration) -> Self {
        let (events, pool) = (Events::default(), Arc::new(Semaphore::new(POOL)));
        let builder =
            App::builder(events.clone(), pool.clone()).stop_on(std::future::pending::<()>());
        let (listening, address) = oneshot::channel();
        let tell = |address| listening.send(address).unwrap();
        let mut server = JoinSet::new();
        match kind {
            Kind::Axum => {
                let axum = lifespan::axum::Server::new("127.0.0.1:0", router());
                server.spawn(builder.serve(axum.upload_timeout(limit).on_listen(tell)))
            }
            Kind::Actix => {
                let app = || actix_web::App::new().configure(actix_routes);
                let actix = lifespan::actix::Server::new("127.0.0.1:0", app);
                server.spawn(builder.serve(actix.upload_timeout(limit).on_listen(tell)))
            }
            Kind::Own => server.spawn(async move {
                let running = builder.start().await?;
                let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
                tell(listener.local_addr().unwrap());
                let link = Handle::link(&running.handle());
                serve_with_hyper(listener, router().with_state(link)).await;
                running.shutdown().await
            }),
        };
        let address = soon("the server", address).await.unwrap();
        Self { address, pool, events, _server: server }
    }

    /// Waits until one more request to `/store` has reached its extractors.
    pub async fn arrival(&self) {
        self.events.wait_for("arrived").await;
        self.events.take();
    }
}

async fn serve_with_hyper(listener: TcpListener, router: Router) {
    while let Ok((socket, _)) = listener.accept().await {
        let service = PerRequestLayer.layer(router.clone());
        let service = hyper::service::service_fn(move |request| service.clone().oneshot(request));
        tokio::spawn(async move {
            auto::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(socket), service)
                .await
        });
    }
}
