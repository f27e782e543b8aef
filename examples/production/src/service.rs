//! Everything that the service needs, in the order in which it starts.

use lifespan::{Task, lifespan};
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::broker::Broker;
use crate::cache::Cache;
use crate::config::Config;
use crate::database::Database;
use crate::{migration, outbox, telemetry};

#[lifespan(module = extract)]
pub struct Service {
    #[input]
    config: Config,

    /// First up and so last down: the spans of every other release are in its flush.
    #[resource(acquire = telemetry::install(&config.shared)?, release = telemetry::flush(_telemetry), blocking)]
    _telemetry: SdkTracerProvider,

    #[mount(with = Database::builder(config.shared.database.clone()))]
    database: Database,

    #[hook(on_startup = migration::ensure_applied(database.pool()).await?)]
    schema: (),

    #[resource(acquire = Cache::connect(&config.redis).await?, check = cache.ping().await?, on_error = degrade)]
    cache: Option<Cache>,

    /// No `check`: while NATS is away, notes wait in the outbox and the API stays ready.
    #[resource(acquire = Broker::connect(&config.nats).await?, retry = 4)]
    broker: Broker,

    #[task(run = outbox::relay(database.pool(), broker, stop).await?, on_error = restart)]
    outbox: Task,
}
