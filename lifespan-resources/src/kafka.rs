//! A Kafka producer that is flushed at its release.
//!
//! TLS, SASL and compression are features of rdkafka: switch them on in your own manifest.

use std::time::Duration;

use lifespan::{BoxError, Cx, Provider};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::producer::{FutureProducer, Producer};

use crate::shared::opaque_debug;

const BROKERS: &str = "bootstrap.servers";
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// Under the 5 s that lifespan gives a check, because a blocked thread cannot be cancelled.
const METADATA_TIMEOUT: Duration = Duration::from_secs(3);

/// Provides a `FutureProducer`. `brokers` is a list of `host:port`, with commas between them.
///
/// ```
/// use lifespan_resources::kafka::producer;
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = producer("localhost:9092").options(|it| it.set("linger.ms", "50")))]
///     events: rdkafka::producer::FutureProducer,
/// }
/// # fn main() {}
/// ```
pub fn producer(brokers: impl AsRef<str>) -> ProducerProvider {
    let mut options = ClientConfig::new();
    options.set(BROKERS, brokers.as_ref());
    ProducerProvider { options, flush_timeout: FLUSH_TIMEOUT }
}

/// A Kafka producer; see [`producer`] for an example.
///
/// - The check fetches the cluster's metadata. It also fails after a fatal error of the producer.
/// - The release waits for the messages that are queued or under way, which a drop would discard.
///   If some are left at its timeout, it fails.
#[must_use]
pub struct ProducerProvider {
    options: ClientConfig,
    flush_timeout: Duration,
}

opaque_debug!(ProducerProvider);

impl ProducerProvider {
    /// Changes librdkafka's properties.
    pub fn options(mut self, change: impl FnOnce(&mut ClientConfig) -> &mut ClientConfig) -> Self {
        change(&mut self.options);
        self
    }

    /// How long the release waits for the brokers. The default is 5 s. Keep it above `linger.ms`,
    /// which rdkafka's flush does not always cut short.
    pub fn flush_timeout(self, flush_timeout: Duration) -> Self {
        Self { flush_timeout, ..self }
    }

    fn brokers(&self) -> &str {
        self.options.get(BROKERS).unwrap_or_default()
    }
}

impl Provider for ProducerProvider {
    type Value = FutureProducer;

    const BLOCKING: bool = true;

    async fn acquire(&self, _: &Cx<'static>) -> Result<FutureProducer, BoxError> {
        // librdkafka would take the credentials for part of the host, and log them.
        if self.brokers().contains('@') {
            return Err("a broker's address cannot have credentials; set `sasl.password`".into());
        }
        self.options.create().map_err(|error| match error {
            // Its message has the value, which is a password if `sasl.password` is misspelt.
            KafkaError::ClientConfig(_, reason, key, _) => format!("{key}: {reason}").into(),
            error => error.into(),
        })
    }

    async fn check(&self, producer: &FutureProducer) -> Result<(), BoxError> {
        if let Some((_, reason)) = producer.client().fatal_error() {
            return Err(format!("the producer has failed for good: {reason}").into());
        }
        match producer.client().fetch_metadata(None, METADATA_TIMEOUT) {
            Ok(_) => Ok(()),
            Err(error) => Err(format!("no broker of {} answered: {error}", self.brokers()).into()),
        }
    }

    async fn release(&self, producer: FutureProducer) -> Result<(), BoxError> {
        let limit = self.flush_timeout;
        producer.flush(limit).map_err(|error| {
            let left = producer.in_flight_count();
            format!("up to {left} messages were not delivered within {limit:?}: {error}").into()
        })
    }
}
