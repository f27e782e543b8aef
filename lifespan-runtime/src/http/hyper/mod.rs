//! An HTTP/1 and HTTP/2 server on hyper that owns its connections, so that it can end them.
//!
//! `axum::serve` and tonic's server detach theirs: a timeout around either leaves handlers running.

mod connection;
mod download;
#[cfg(all(feature = "testing", feature = "tonic"))]
mod in_process;
mod per_request;
mod prepare;
mod respond;
mod service;
mod stream_limit;
mod upload;

use std::sync::Arc;

#[cfg(feature = "tonic")]
pub(crate) use self::per_request::is_grpc;
#[cfg(feature = "axum")]
pub use self::per_request::{PerRequestLayer, PerRequestService};
#[cfg(feature = "tonic")]
pub(crate) use self::prepare::prepared;
pub(crate) use self::service::Protocol;
pub use self::service::{Connect, IntoConnect};
#[cfg(feature = "axum")]
pub use self::service::{ForEveryConnection, MadePerConnection};
#[cfg(feature = "tonic")]
pub(crate) use self::service::{Http2Settings, Respond};
#[cfg(feature = "tonic")]
pub(crate) use self::stream_limit::EndBy;
use super::settings::{ConnectionSettings, HttpSettings};
use crate::report::BoxError;
use crate::server::{Address, Listening, Peer, ServerContext};

pub(crate) type Request = http::Request<axum::body::Body>;
pub(crate) type Response = http::Response<axum::body::Body>;

/// What the connections of one server share.
struct HyperServer {
    context: ServerContext,
    settings: ConnectionSettings,
    protocol: Option<Box<dyn Protocol>>,
}

pub(crate) async fn bind(
    (address, connect): (Address, Connect),
    settings: HttpSettings,
    protocol: Option<Box<dyn Protocol>>,
    context: ServerContext,
) -> Result<Listening, BoxError> {
    let server =
        HyperServer { context: context.clone(), settings: settings.connections.clone(), protocol };
    let server = Arc::new(server);
    settings.listen(address.bind().await?, context, move |socket, peer| {
        let connection = connection::serve(socket, peer, (connect.0)(), server.clone());
        server.context.spawn(stream_limit::limited(connection));
    })
}
