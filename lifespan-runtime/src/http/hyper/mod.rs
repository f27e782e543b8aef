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
pub(crate) mod setters;
mod stream_limit;
pub(crate) mod upload;

use std::sync::Arc;

use axum::response::IntoResponse;
use http::StatusCode;

pub(crate) use self::connection::{Builder, Configure};
#[cfg(feature = "tonic")]
pub(crate) use self::per_request::is_grpc;
#[cfg(feature = "axum")]
pub use self::per_request::{PerRequestLayer, PerRequestService};
#[cfg(feature = "tonic")]
pub(crate) use self::prepare::prepared;
pub(crate) use self::service::Protocol;
#[cfg(feature = "tonic")]
pub(crate) use self::service::Respond;
pub use self::service::{Connect, IntoConnect};
#[cfg(feature = "axum")]
pub use self::service::{ForEveryConnection, MadePerConnection};
#[cfg(feature = "tonic")]
pub(crate) use self::stream_limit::EndBy;
use super::connection::Activity;
use super::probes::RETRY_SOON;
use super::settings::{ConnectionSettings, HttpSettings, ListenOn};
use crate::report::BoxError;
use crate::server::{Listening, Peer, ServerContext};

pub(crate) type Request = http::Request<axum::body::Body>;
pub(crate) type Response = http::Response<axum::body::Body>;

/// What the connections of one server share.
struct HyperServer {
    context: ServerContext,
    settings: ConnectionSettings,
    protocol: Option<Box<dyn Protocol>>,
    configure: Option<Configure>,
}

impl HyperServer {
    /// For a request on a spare seat that is for neither `/livez` nor `/readyz`.
    fn refusal_unless_probe(&self, request: &Request) -> Option<Response> {
        let own = match &self.protocol {
            Some(protocol) if protocol.is_probe(request) => return None,
            protocol => protocol.as_ref().and_then(|own| own.unavailable(request.headers())),
        };
        Some(own.unwrap_or_else(|| (StatusCode::SERVICE_UNAVAILABLE, [RETRY_SOON]).into_response()))
    }
}

pub(crate) async fn bind(
    (address, connect): (ListenOn, Connect),
    mut settings: HttpSettings,
    protocol: Option<Box<dyn Protocol>>,
    context: ServerContext,
) -> Result<Listening, BoxError> {
    settings.accept.answers_probes = protocol.as_ref().is_some_and(|own| own.has_probes());
    let server = Arc::new(HyperServer {
        context: context.clone(),
        settings: settings.for_connections()?,
        protocol,
        configure: settings.hyper.take(),
    });
    // If the user's function panics, let that fail the start rather than every connection.
    connection::builder(&server, &Activity::new(context.clone(), server.settings.limits.clone()));
    Ok(settings.listen(address.bind().await?, context, move |socket, peer| {
        let connection = connection::serve(socket, peer, (connect.0)(), server.clone());
        server.context.spawn(stream_limit::limited(connection));
    }))
}
