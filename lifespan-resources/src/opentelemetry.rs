//! Exports `tracing`'s spans through OpenTelemetry, up to the last one.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use lifespan::{BoxError, Cx, Provider};
use opentelemetry::Context;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider, Span, SpanData, SpanExporter,
    SpanProcessor,
};
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

use crate::shared::newest::{Entry, Newest};
use crate::shared::one_use::OneUse;
use crate::shared::opaque_debug;
use crate::subscriber::Wiring;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

static BATCHES: LazyLock<Newest<BatchSpanProcessor>> = LazyLock::new(Newest::new);
static WIRING: Wiring = Wiring::of("lifespan_resources::opentelemetry::layer()");

/// Provides [`Traces`], which sends spans to `exporter` in batches.
///
/// Make it the first field, so that it is released last and has the spans of every other release.
/// If the program has no subscriber, this installs one, which also logs at the levels in
/// `RUST_LOG`. A subscriber of your own needs [`layer`].
///
/// Batches are sent from a plain thread, so an HTTP exporter needs its blocking client, which is
/// the default of opentelemetry-otlp.
///
/// ```
/// use lifespan_resources::opentelemetry::{Traces, traces};
/// use opentelemetry_otlp::SpanExporter;
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = traces(SpanExporter::builder().with_http().build()?))]
///     _traces: Traces,
/// }
/// # fn main() {}
/// ```
pub fn traces<E: SpanExporter + 'static>(exporter: E) -> TracesProvider<E> {
    TracesProvider {
        parts: OneUse::new((exporter, BatchConfigBuilder::default())),
        resource: Resource::builder().build(),
        flush_timeout: FLUSH_TIMEOUT,
    }
}

/// The layer that feeds [`traces`], for a subscriber of your own.
///
/// ```
/// use tracing_subscriber::{filter::LevelFilter, prelude::*};
///
/// let spans = lifespan_resources::opentelemetry::layer().with_filter(LevelFilter::INFO);
/// tracing_subscriber::registry().with(spans).with(tracing_subscriber::fmt::layer()).init();
/// ```
pub fn layer<S: Subscriber + for<'s> LookupSpan<'s>>() -> impl Layer<S> {
    let provider = SdkTracerProvider::builder().with_span_processor(processor()).build();
    tracing_opentelemetry::layer().with_tracer(provider.tracer(env!("CARGO_PKG_NAME")))
}

/// The span processor that feeds [`traces`], for a tracer provider of your own in place of
/// [`layer`]'s.
///
/// ```
/// use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
///
/// let provider = SdkTracerProvider::builder()
///     .with_sampler(Sampler::TraceIdRatioBased(0.1))
///     .with_span_processor(lifespan_resources::opentelemetry::processor())
///     .build();
/// ```
pub fn processor() -> impl SpanProcessor {
    WIRING.set();
    ToNewest
}

/// Chooses the exporter when a span ends, so a span that is open during a reload is not lost.
#[derive(Debug)]
struct ToNewest;

impl SpanProcessor for ToNewest {
    fn on_start(&self, _: &mut Span, _: &Context) {}

    fn on_end(&self, span: SpanData) {
        BATCHES.with(|batch| batch.map(|batch| batch.on_end(span)));
    }

    fn force_flush(&self) -> OTelSdkResult {
        BATCHES.with(|batch| batch.cloned()).map_or(Ok(()), |batch| batch.force_flush())
    }

    /// The field's release shuts the exporter down.
    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}

/// While it lives, spans are exported; see [`traces`] for an example. If a process has several,
/// the newest gets every span.
pub struct Traces(Entry<BatchSpanProcessor>);

opaque_debug!(Traces);

/// An exporter of spans; see [`traces`] for an example.
///
/// It has no check, and a collector that is away fails neither the start nor the stop.
#[must_use]
pub struct TracesProvider<E> {
    parts: OneUse<(E, BatchConfigBuilder)>,
    resource: Resource,
    flush_timeout: Duration,
}

opaque_debug!(TracesProvider<E: SpanExporter>);

impl<E> TracesProvider<E> {
    /// Changes the options of the batches. They come from the `OTEL_BSP_` variables.
    pub fn options(self, change: impl FnOnce(BatchConfigBuilder) -> BatchConfigBuilder) -> Self {
        Self { parts: self.parts.map(|(exporter, batch)| (exporter, change(batch))), ..self }
    }

    /// Describes this service, in place of `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES`.
    pub fn resource(self, resource: Resource) -> Self {
        Self { resource, ..self }
    }

    /// How long the release waits for the collector. The default is 2 s.
    pub fn flush_timeout(self, flush_timeout: Duration) -> Self {
        Self { flush_timeout, ..self }
    }
}

impl<E: SpanExporter + 'static> Provider for TracesProvider<E> {
    type Value = Traces;

    // The shutdown blocks, and could deadlock a current-thread runtime.
    const BLOCKING: bool = true;

    async fn acquire(&self, _: &Cx<'static>) -> Result<Traces, BoxError> {
        WIRING.ensure()?;
        let (exporter, options) = self.parts.take()?;
        let builder = BatchSpanProcessor::builder(exporter).with_batch_config(options.build());
        let mut batch = builder.build();
        batch.set_resource(&self.resource);
        Ok(Traces(BATCHES.add(Arc::new(batch))))
    }

    async fn release(&self, traces: Traces) -> Result<(), BoxError> {
        let batch = traces.0.value.clone();
        drop(traces);
        if let Err(error) = batch.shutdown_with_timeout(self.flush_timeout) {
            tracing::warn!(error = error.to_string(), "the last spans were not exported");
        }
        Ok(())
    }
}
