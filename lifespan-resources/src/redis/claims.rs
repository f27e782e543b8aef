//! Claims as keys that expire, so that one replica runs each instant of a task.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use lifespan::{BoxError, Claim};
use redis::aio::ConnectionManager;

use crate::shared::claim::{KEEP_MS, Key, WINDOW_MS};
use crate::shared::opaque_debug;

/// Gives whether the caller has the claim, and the server's clock in milliseconds.
const SCRIPT: &str = "
    local token, instant, window, keep = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
    local now = redis.call('TIME')[1] * 1000
    if math.abs(instant - now) > window then
        return {0, now}
    end
    redis.call('SET', KEYS[1], token, 'NX', 'PX', instant + keep - now)
    return {redis.call('GET', KEYS[1]) == token and 1 or 0, now}";

/// The manager waits only 500 ms for an answer, and Redis may still grant the claim after that.
/// lifespan would ask again too, but with a new token, so it would be refused and the run lost.
const MOST_RETRIES: u32 = 2;

/// Gives a task's `claim` on Redis. Replicas share their runs if they give the same `service`,
/// which is any name of up to 255 bytes.
///
/// ```
/// use lifespan_resources::redis::{claims, connection};
///
/// #[lifespan::lifespan]
/// struct App {
///     #[resource(with = connection("redis://localhost"))]
///     store: redis::aio::ConnectionManager,
///     #[task(run = println!("one replica an hour"), every = "1h", claim = claims(store, "notes"))]
///     report: lifespan::Task,
/// }
/// # fn main() {}
/// ```
pub fn claims(connection: &ConnectionManager, service: impl AsRef<str>) -> Claims {
    Claims { connection: connection.clone(), service: service.as_ref().into() }
}

/// Claims in keys that begin with `lifespan:claims:v1:`; see [`claims`] for an example.
///
/// - An instant that is more than a day from the server's clock is an error.
/// - A key expires 25 hours after its instant.
/// - A key that Redis loses, to eviction, a restart or a failover, can be granted again.
#[must_use]
pub struct Claims {
    connection: ConnectionManager,
    service: String,
}

opaque_debug!(Claims);

impl Claim for Claims {
    async fn claim(&self, task: &str, instant: SystemTime) -> Result<bool, BoxError> {
        let key = Key::new(&self.service, task, instant)?;
        // A random number, by which a retry knows a claim whose answer was lost for its own.
        let token = RandomState::new().hash_one(std::process::id());
        let mut command = redis::cmd("EVAL");
        command.arg(SCRIPT).arg(1).arg(name(key));
        command.arg(token).arg(key.instant).arg(WINDOW_MS).arg(KEEP_MS);

        let (mut connection, mut retries) = (self.connection.clone(), 0);
        let (granted, clock) = loop {
            match command.query_async(&mut connection).await {
                Err(error) if error.is_io_error() && retries < MOST_RETRIES => retries += 1,
                result => break result?,
            }
        };
        key.ensure_near(clock)?;
        Ok(granted)
    }
}

/// A stored format: a change needs a new version, and must still honour these keys. The length
/// tells where the service ends, so a colon in a name cannot make two claims one.
fn name(Key { service, task, instant }: Key<'_>) -> String {
    format!("lifespan:claims:v1:{}:{service}:{task}:{instant}", service.len())
}
