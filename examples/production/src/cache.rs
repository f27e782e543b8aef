//! Notes in Redis. Since a note never changes, nothing is ever invalidated.

use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{AsyncTypedCommands, Client, ConnectionInfo, RedisResult};

use crate::note::Note;

const KEEP_FOR_SECONDS: u64 = 300;

/// Dropping it closes the connection.
pub struct Cache(ConnectionManager);

impl Cache {
    pub async fn connect(server: &ConnectionInfo) -> RedisResult<Self> {
        // With retries, every request would wait through their backoff while Redis is away.
        // Without, it fails at once, and the next command tries to connect again.
        let config = ConnectionManagerConfig::new().set_number_of_retries(0);
        ConnectionManager::new_with_config(Client::open(server.clone())?, config).await.map(Self)
    }

    pub async fn ping(&self) -> RedisResult<()> {
        self.0.clone().ping().await.map(drop)
    }

    pub async fn get(&self, id: i64) -> anyhow::Result<Option<Note>> {
        let json = self.0.clone().get(key(id)).await?;
        Ok(json.as_deref().map(serde_json::from_str).transpose()?)
    }

    pub async fn put(&self, note: &Note) -> anyhow::Result<()> {
        let json = serde_json::to_string(note)?;
        Ok(self.0.clone().set_ex(key(note.id), json, KEEP_FOR_SECONDS).await?)
    }
}

fn key(id: i64) -> String {
    format!("note:{id}")
}
