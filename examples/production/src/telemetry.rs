//! Logs to stdout, and spans to an OpenTelemetry collector.

use std::io::{IsTerminal, stdout};
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::config::Shared;

/// Sets the process's subscriber, so a test that starts several services replaces this field.
pub fn install(config: &Shared) -> anyhow::Result<SdkTracerProvider> {
    let mut provider = SdkTracerProvider::builder();
    if config.exports_spans {
        provider = provider.with_batch_exporter(SpanExporter::builder().with_http().build()?);
    }
    let provider = provider.build();
    let spans = tracing_opentelemetry::layer().with_tracer(provider.tracer("notes"));
    let logs = tracing_subscriber::fmt::layer().with_ansi(stdout().is_terminal());
    tracing_subscriber::registry()
        .with(spans.with_filter(LevelFilter::INFO))
        .with(logs.with_filter(config.log_filter.clone()))
        .try_init()?;
    Ok(provider)
}

/// Blocks its thread. A collector that is away does not turn a clean stop into a failed one.
pub fn flush(provider: SdkTracerProvider) {
    if let Err(error) = provider.shutdown_with_timeout(Duration::from_secs(2)) {
        tracing::warn!(error = error.to_string(), "the last spans were not exported");
    }
}
