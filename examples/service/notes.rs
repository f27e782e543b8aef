//! Notes, and the tables that hold them.

use serde::{Deserialize, Serialize};
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection, SqlitePool, query};

#[derive(Deserialize)]
pub struct NewNote {
    text: String,
}

#[derive(Serialize)]
pub struct Note {
    id: i64,
    text: String,
}

pub async fn create_tables(db: &SqlitePool) -> sqlx::Result<()> {
    let schema = "
        pragma journal_mode = wal;
        create table if not exists notes (id integer primary key, text text not null);
        create table if not exists outbox (id integer primary key references notes);";
    sqlx::raw_sql(schema).execute(db).await?;
    Ok(())
}

pub async fn all(db: &SqlitePool) -> sqlx::Result<Vec<Note>> {
    query("select id, text from notes order by id").try_map(note).fetch_all(db).await
}

/// Writes the note and its place in the outbox. In one transaction, neither can exist alone.
pub async fn add(tx: &mut SqliteConnection, NewNote { text }: NewNote) -> sqlx::Result<Note> {
    let inserted =
        query("insert into notes (text) values (?)").bind(&text).execute(&mut *tx).await?;
    let id = inserted.last_insert_rowid();
    query("insert into outbox (id) values (?)").bind(id).execute(tx).await?;
    Ok(Note { id, text })
}

/// Empties the outbox, and gives the notes that were in it, oldest first.
pub async fn take_outbox(tx: &mut SqliteConnection) -> sqlx::Result<Vec<Note>> {
    let waiting = query("select id, text from outbox join notes using (id) order by id");
    let notes = waiting.try_map(note).fetch_all(&mut *tx).await?;
    if !notes.is_empty() {
        query("delete from outbox").execute(tx).await?;
    }
    Ok(notes)
}

fn note(row: SqliteRow) -> sqlx::Result<Note> {
    Ok(Note { id: row.try_get("id")?, text: row.try_get("text")? })
}
