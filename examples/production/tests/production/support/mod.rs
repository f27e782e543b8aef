mod collector;
mod daemon;
mod load;
mod nats;
mod postgres;
mod process;
mod redis;

use std::fmt::Debug;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tokio::net::TcpSocket;

pub use self::collector::Collector;
pub use self::load::Load;
pub use self::nats::Nats;
pub use self::postgres::Postgres;
pub use self::process::{Notes, Replica};
pub use self::redis::Redis;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Three servers that no other test uses.
pub struct Stack {
    pub postgres: Postgres,
    pub redis: Redis,
    pub nats: Nats,
}

impl Stack {
    pub async fn migrated() -> Self {
        let stack = Self::empty().await;
        stack.notes().migrate().exits_with(0).await;
        stack
    }

    pub async fn empty() -> Self {
        let (postgres, redis, nats) = tokio::join!(Postgres::new(), Redis::new(), Nats::new());
        Self { postgres, redis, nats }
    }

    pub fn notes(&self) -> Notes {
        Notes::default()
            .env("DATABASE_URL", self.postgres.url())
            .env("REDIS_URL", self.redis.url())
            .env("NATS_URL", self.nats.url())
    }
}

/// Waits until `observe` gives `expected`.
pub async fn eventually<T: PartialEq + Debug>(expected: T, mut observe: impl AsyncFnMut() -> T) {
    let began = Instant::now();
    loop {
        let seen = observe().await;
        if seen == expected {
            return;
        }
        assert!(began.elapsed() < PATIENCE, "still {seen:?}, not {expected:?}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

/// A loopback port that stays this test's while its server is down. On Linux a socket that is bound
/// but does not listen refuses connections, and lets a server with SO_REUSEADDR bind as well.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

/// Keeps no connection, so that every request meets the listener.
fn http() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
    builder.timeout(PATIENCE).build().unwrap()
}

async fn json(response: reqwest::Response) -> serde_json::Value {
    serde_json::from_slice(&response.bytes().await.unwrap()).unwrap()
}
