//! Each feature under axum.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::serve::Listener;
use lifespan::axum::Server;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::work::{self, Feature, InFlight, MAX_CONNECTIONS, Plain, REFUSAL, plain, scoped};
use crate::child::announce;
use crate::servers::{ANY_PORT, listen};

pub(super) async fn with_lifespan(feature: Feature) -> Result<()> {
    if !feature.is_per_request() {
        let route = if feature == Feature::FromRef { post(name) } else { post(upload) };
        let router: Router<plain::Refs> = Router::new().route("/", route);
        let server = Server::with_state(ANY_PORT, router).max_connections(MAX_CONNECTIONS);
        return Ok(Plain::builder().serve(server.on_listen(announce)).await?);
    }
    let route = match feature {
        Feature::Provider => {
            post(async |mut sizes: scoped::Sizes<'_>, body: Bytes| sizes.push(body.len()))
        }
        Feature::Event => post(async |_: scoped::Failing<'_>| ()),
        _ => post(async |user: scoped::User<'_>, _: Bytes| user.clone()),
    };
    let server = Server::new(ANY_PORT, Router::new().route("/", route)).on_listen(announce);
    Ok(work::scoped_builder().serve(server).await?)
}

async fn name(State(name): State<Arc<str>>, _: Bytes) -> String {
    name.to_string()
}

async fn upload(_: Bytes) {}

pub(super) async fn by_hand(feature: Feature) -> Result<()> {
    let route = match feature {
        Feature::Provider => post(async |body: Bytes| work::audit_by_hand(body.len()).await),
        Feature::SignIn | Feature::Reject => post(async |request: Request| {
            let user = work::sign_in(request.headers().get("x-user"));
            let user = user.ok_or((StatusCode::UNAUTHORIZED, REFUSAL))?;
            let body = axum::body::to_bytes(request.into_body(), 2 << 20).await;
            body.map(|_| user).or(Err((StatusCode::BAD_REQUEST, "")))
        }),
        Feature::Event => post(async || {
            work::fail_by_hand();
            (StatusCode::INTERNAL_SERVER_ERROR, "internal error")
        }),
        Feature::Metrics => post(async |_: Bytes| drop(InFlight::new())),
        Feature::FromRef => post(name),
        Feature::Cap => post(upload),
    };
    let service =
        Router::<Arc<str>>::new().route("/", route).with_state("notes".into()).into_make_service();
    let listener = listen().await?;
    if feature == Feature::Cap {
        let seats = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        return Ok(axum::serve(Capped { listener, seats }, service).await?);
    }
    Ok(axum::serve(listener, service).await?)
}

struct Capped {
    listener: TcpListener,
    seats: Arc<Semaphore>,
}

impl Listener for Capped {
    type Io = Seated;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Seated, SocketAddr) {
        let _seat = self.seats.clone().acquire_owned().await.expect("it is never closed");
        let (stream, address) = Listener::accept(&mut self.listener).await;
        (Seated { stream, _seat }, address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

struct Seated {
    stream: TcpStream,
    _seat: OwnedSemaphorePermit,
}

/// A method of `AsyncRead` or `AsyncWrite` that only calls the stream's.
macro_rules! forward {
    ($method:ident($($argument:ident: $type:ty)?) -> $output:ty) => {
        fn $method(
            mut self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            $($argument: $type)?
        ) -> std::task::Poll<io::Result<$output>> {
            std::pin::Pin::new(&mut self.stream).$method(cx, $($argument)?)
        }
    };
}

impl AsyncRead for Seated {
    forward!(poll_read(buffer: &mut ReadBuf<'_>) -> ());
}

impl AsyncWrite for Seated {
    forward!(poll_write(bytes: &[u8]) -> usize);
    forward!(poll_flush() -> ());
    forward!(poll_shutdown() -> ());
}
