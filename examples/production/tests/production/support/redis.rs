use redis::RedisResult;

use super::daemon::Daemon;
use super::{Port, eventually};

pub struct Redis {
    daemon: Daemon,
    port: Port,
}

impl Redis {
    pub async fn new() -> Self {
        let port = Port::reserve();
        let command = format!("redis-server --bind 127.0.0.1 --port {}", port.address().port());
        let mut redis = Self { daemon: Daemon::new(&command), port };
        redis.start().await;
        redis
    }

    pub async fn start(&mut self) {
        self.daemon.start();
        eventually(true, async || self.clients().await.is_ok()).await;
    }

    pub async fn kill(&mut self) {
        self.daemon.kill().await;
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.port.address())
    }

    /// Apart from the one that asks.
    pub async fn connections(&self) -> usize {
        self.clients().await.unwrap().lines().filter(|line| !line.contains("name=test")).count()
    }

    async fn clients(&self) -> RedisResult<String> {
        let mut server =
            redis::Client::open(self.url())?.get_multiplexed_async_connection().await?;
        redis::cmd("CLIENT").arg("SETNAME").arg("test").exec_async(&mut server).await?;
        redis::cmd("CLIENT").arg("LIST").query_async(&mut server).await
    }
}
