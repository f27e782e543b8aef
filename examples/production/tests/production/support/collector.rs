use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tokio::net::TcpListener;

type Spans = Arc<Mutex<Vec<Span>>>;

/// Receives OTLP over HTTP.
pub struct Collector {
    address: SocketAddr,
    spans: Spans,
}

impl Collector {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let collector = Self { address: listener.local_addr().unwrap(), spans: Spans::default() };
        let router = Router::new().route("/v1/traces", post(receive));
        tokio::spawn(
            axum::serve(listener, router.with_state(collector.spans.clone())).into_future(),
        );
        collector
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// In the order in which they ended. A step reads as `release database.pool`.
    pub fn spans(&self) -> Vec<String> {
        let mut spans = self.spans.lock().unwrap().clone();
        spans.sort_by_key(|span| span.end_time_unix_nano);
        let describe = |span: &Span| match (attribute(span, "action"), attribute(span, "field")) {
            (Some(action), Some(field)) => format!("{action} {field}"),
            _ => span.name.clone(),
        };
        spans.iter().map(describe).collect()
    }
}

async fn receive(State(spans): State<Spans>, body: Bytes) {
    let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
    let scopes = resources.into_iter().flat_map(|resource| resource.scope_spans);
    spans.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
}

fn attribute<'s>(span: &'s Span, key: &str) -> Option<&'s str> {
    let attribute = span.attributes.iter().find(|attribute| attribute.key == key)?;
    match attribute.value.as_ref()?.value.as_ref()? {
        Value::StringValue(text) => Some(text),
        _ => None,
    }
}
