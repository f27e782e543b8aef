//! An HTTP/1 and HTTP/2 server on hyper that owns its connections, so that it can end them.
//!
//! `axum::serve` and tonic's server detach theirs: a timeout around either leaves handlers running.

mod connection;
mod download;
mod per_request;
mod prepare;
mod respond;
mod service;
mod stream_limit;
mod upload;

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;

#[cfg(feature = "tonic")]
pub(crate) use self::per_request::is_grpc;
#[cfg(feature = "axum")]
pub use self::per_request::{PerRequestLayer, PerRequestService};
#[cfg(feature = "tonic")]
pub(crate) use self::prepare::prepared;
pub use self::service::IntoConnect;
pub(crate) use self::service::{Connect, Protocol};
#[cfg(feature = "tonic")]
pub(crate) use self::service::{Http2Settings, Respond};
#[cfg(feature = "tonic")]
pub(crate) use self::stream_limit::EndBy;
use super::Address;
use super::connection::{Peer, accept};
use crate::base::tracker::Label;
use crate::report::BoxError;
use crate::server::{Bound, ServerContext, ServerSpec};
use crate::state::{Handle, Lifespan};

pub(crate) type Request = http::Request<axum::body::Body>;
pub(crate) type Response = http::Response<axum::body::Body>;

type Built = BoxFuture<'static, Result<(Address, Connect), BoxError>>;

/// What the public servers on hyper are made of.
pub(crate) struct HttpServer {
    build: Box<dyn FnOnce(&ServerContext) -> Built + Send>,
    pub(crate) probes: bool,
    pub(crate) on_listen: Option<Box<dyn FnOnce(SocketAddr) + Send>>,
    pub(crate) protocol: Option<Box<dyn Protocol>>,
    #[cfg(feature = "tls")]
    tls: Option<tokio_rustls::TlsAcceptor>,
}

/// What the connections of one server share.
struct Site {
    context: ServerContext,
    probes: bool,
    per_request: bool,
    protocol: Option<Box<dyn Protocol>>,
    #[cfg(feature = "tls")]
    tls: Option<tokio_rustls::TlsAcceptor>,
}

impl HttpServer {
    fn new(build: impl FnOnce(&ServerContext) -> Built + Send + 'static) -> Self {
        Self {
            build: Box::new(build),
            probes: false,
            on_listen: None,
            protocol: None,
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    pub(crate) fn at(
        address: Address,
        connect: impl FnOnce(&ServerContext) -> Connect + Send + 'static,
    ) -> Self {
        Self::new(|context| Box::pin(std::future::ready(Ok((address, connect(context))))))
    }

    pub(crate) fn from_state<A: Lifespan, Fut, L: Into<Address>, S>(
        build: impl FnOnce(Handle<'static, A>) -> Fut + Send + 'static,
        connect: impl FnOnce(S) -> Connect + Send + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<(L, S), BoxError>> + Send,
    {
        Self::new(|context| {
            let link = context.link::<A>();
            Box::pin(async move {
                let (address, service) = build(link.handle()?).await?;
                Ok((address.into(), connect(service)))
            })
        })
    }

    #[cfg(feature = "tls")]
    pub(crate) fn secure(&mut self, config: Arc<tokio_rustls::rustls::ServerConfig>) {
        self.tls = Some(super::connection::tls::acceptor(config));
    }

    pub(crate) fn into_spec(self) -> ServerSpec {
        ServerSpec { only_probes: false, bind: Box::new(|context| Box::pin(self.bind(context))) }
    }

    async fn bind(self, context: ServerContext) -> Result<Bound, BoxError> {
        let (address, connect) = (self.build)(&context).await?;
        let listener = address.bind().await?;
        if let Some((listening, address)) = self.on_listen.zip(listener.local_addr()) {
            listening(address);
        }
        let per_request = context.access.fields.plan.has_per_request_fields();
        let gate = context.gate.clone();
        let site = Arc::new(Site {
            context,
            probes: self.probes,
            per_request,
            protocol: self.protocol,
            #[cfg(feature = "tls")]
            tls: self.tls,
        });
        let serve = move |(socket, peer)| {
            let connection = connection::serve(socket, peer, (connect.0)(), site.clone());
            let ServerContext { access: run, gate } = &site.context;
            gate.connections.spawn(
                &run.runtime,
                Label::default(),
                stream_limit::limited(connection),
            );
        };
        Ok(Bound { address: listener.to_string(), serve: Box::pin(accept(listener, gate, serve)) })
    }
}
