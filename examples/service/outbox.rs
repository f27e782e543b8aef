//! Delivers notes from the outbox table to a file, one JSON line each.

use std::path::Path;

use sqlx::SqlitePool;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use crate::notes::Note;

/// A row leaves the outbox only once its line is on disk. So a crash can repeat a note, but never
/// lose one; and two instances on one database take turns.
pub async fn deliver(db: &SqlitePool, path: &Path) -> anyhow::Result<()> {
    let mut tx = db.begin_with("begin immediate").await?;
    let waiting = "select id, text from outbox join notes using (id) order by id";
    let rows = sqlx::query_as::<_, (i64, String)>(waiting).fetch_all(&mut *tx).await?;
    if !rows.is_empty() {
        let mut lines = Vec::new();
        for row in rows {
            serde_json::to_writer(&mut lines, &Note::from(row))?;
            lines.push(b'\n');
        }
        let mut file = File::options().append(true).create(true).open(path).await?;
        file.write_all(&lines).await?;
        // tokio reports a failed write from `flush`, and not from `sync_data`.
        file.flush().await?;
        file.sync_data().await?;
        sqlx::query("delete from outbox").execute(&mut *tx).await?;
    }
    Ok(tx.commit().await?)
}
