//! Notes in Redis. Since a note never changes, nothing is ever invalidated.

use redis::AsyncTypedCommands;
use redis::aio::ConnectionManager;

use crate::note::Note;

const KEEP_FOR_SECONDS: u64 = 300;

pub async fn get(redis: &ConnectionManager, id: i64) -> anyhow::Result<Option<Note>> {
    let json = redis.clone().get(key(id)).await?;
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}

pub async fn put(redis: &ConnectionManager, note: &Note) -> anyhow::Result<()> {
    let json = serde_json::to_string(note)?;
    Ok(redis.clone().set_ex(key(note.id), json, KEEP_FOR_SECONDS).await?)
}

fn key(id: i64) -> String {
    format!("note:{id}")
}
