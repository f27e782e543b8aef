//! Delivers notes from the outbox table to a file: one JSON line each, exactly once.

use std::io::{self, SeekFrom};
use std::path::Path;

use anyhow::Context;
use sqlx::SqlitePool;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use super::notes;

/// A note leaves the outbox only once its line is on disk.
pub async fn deliver(db: &SqlitePool, path: &Path) -> anyhow::Result<()> {
    // With the write lock from the start, instances that share a database take turns.
    let mut tx = db.begin_with("begin immediate").await?;
    let mut lines = Vec::new();
    for note in notes::take_outbox(&mut tx).await? {
        serde_json::to_writer(&mut lines, &note)?;
        lines.push(b'\n');
    }
    if !lines.is_empty() {
        append_once(path, &lines).await.with_context(|| format!("cannot write to {path:?}"))?;
    }
    Ok(tx.commit().await?)
}

/// After a crash between the write and the commit, the file already ends with the start of `lines`.
async fn append_once(path: &Path, lines: &[u8]) -> io::Result<()> {
    let mut file = File::options().read(true).append(true).create(true).open(path).await?;
    let length = file.metadata().await?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(lines.len() as u64))).await?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).await?;

    let missing = (0..tail.len()).find_map(|start| lines.strip_prefix(&tail[start..]));
    file.write_all(missing.unwrap_or(lines)).await?;
    // tokio reports a failed write from `flush`, and not from `sync_data`.
    file.flush().await?;
    file.sync_data().await
}
