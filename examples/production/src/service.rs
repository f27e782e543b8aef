//! Everything that the service needs, in the order in which it starts.

use lifespan::{Task, lifespan};
use lifespan_resources::opentelemetry::{Traces, traces};
use lifespan_resources::sqlx::{claims, postgres};
use lifespan_resources::{nats::client, redis::connection};
use opentelemetry_otlp::SpanExporter;

use crate::broker::Broker;
use crate::config::Config;
use crate::{migration, outbox, report};

#[lifespan(module = extract)]
pub struct Service {
    #[input]
    config: Config,

    /// First up and so last down: the spans of every other release are in its flush.
    #[resource(with = traces(SpanExporter::builder().with_http().build()?), when = config.shared.exports_spans)]
    _traces: Option<Traces>,

    #[resource(with = postgres(&config.shared.database_url), retry = 4)]
    pool: sqlx::PgPool,

    #[hook(on_startup = migration::ensure_applied(pool).await?)]
    schema: (),

    #[resource(with = connection(&config.redis_url), on_error = degrade)]
    cache: Option<redis::aio::ConnectionManager>,

    /// While NATS is away notes wait in the outbox, so it is neither checked nor flushed.
    #[resource(with = client(&config.nats_url).options(|it| it.name("notes")), retry = 4, check = (), release = drop(nats))]
    nats: async_nats::Client,

    #[resource(acquire = Broker::open(nats).await?, retry = 4)]
    broker: Broker,

    #[task(run = outbox::relay(pool, broker, stop).await?, on_error = restart)]
    outbox: Task,

    /// The claim is in PostgreSQL, because this Redis is a cache that may lose its keys.
    #[task(
        run = report::log_totals(pool).await?,
        at = &config.report_at,
        zone = &config.report_zone,
        claim = claims(pool, "notes"),
        timeout = "1m",
    )]
    report: Task,
}
