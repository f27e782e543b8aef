//! One small service, written with lifespan and by hand.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::routing::get;
use axum::serve::ListenerExt;
use lifespan::axum::Server;
use lifespan::{Link, lifespan};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::child::announce;

pub const ANY_PORT: &str = "127.0.0.1:0";

pub struct Bodies {
    pub small: Bytes,
    pub large: Bytes,
}

impl Bodies {
    pub fn new() -> Self {
        Self { small: Bytes::from_static(b"hello"), large: Bytes::from_static(&[0; 256 * 1024]) }
    }
}

#[lifespan]
pub struct Content {
    #[resource(acquire = Bodies::new())]
    bodies: Bodies,
}

#[lifespan]
struct WithUnused {
    #[mount(with = Content::builder())]
    content: Content,

    #[per_request(acquire = 0)]
    unused: u64,
}

async fn small(bodies: content::Bodies<'_>) -> Bytes {
    bodies.small.clone()
}

async fn large(bodies: content::Bodies<'_>) -> Bytes {
    bodies.large.clone()
}

pub fn router() -> Router<Link<Content>> {
    Router::new().route("/small", get(small)).route("/large", get(large))
}

pub fn server() -> Server<Content> {
    Server::new(ANY_PORT, router()).on_listen(announce)
}

#[tokio::main]
pub async fn with_lifespan() -> Result<()> {
    Ok(Content::builder().serve(server()).await?)
}

#[tokio::main]
pub async fn with_a_per_request_field() -> Result<()> {
    let router = Router::new().route("/small", get(small)).route("/large", get(large));
    Ok(WithUnused::builder().serve(Server::new(ANY_PORT, router).on_listen(announce)).await?)
}

pub fn plain_router() -> Router {
    Router::new()
        .route("/small", get(async |bodies: State<Arc<Bodies>>| bodies.small.clone()))
        .route("/large", get(async |bodies: State<Arc<Bodies>>| bodies.large.clone()))
        .with_state(Arc::new(Bodies::new()))
}

pub async fn listen() -> std::io::Result<TcpListener> {
    let listener = TcpListener::bind(ANY_PORT).await?;
    announce(listener.local_addr()?);
    Ok(listener)
}

#[tokio::main]
pub async fn plain_axum(nodelay: bool) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = listen().await?.tap_io(move |stream| {
        if nodelay {
            let _ = stream.set_nodelay(true);
        }
    });
    let terminated = async move { terminate.recv().await.unwrap_or_default() };
    let service = plain_router().into_make_service();
    Ok(axum::serve(listener, service).with_graceful_shutdown(terminated).await?)
}
