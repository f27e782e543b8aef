//! The HTTP API.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use lifespan::Link;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;

use crate::AppState;
use crate::app_state::{Db, Tx};

#[derive(Serialize)]
pub struct Note {
    id: i64,
    text: String,
}

impl From<(i64, String)> for Note {
    fn from((id, text): (i64, String)) -> Self {
        Self { id, text }
    }
}

#[derive(Deserialize)]
struct NewNote {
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

pub fn router() -> Router<Link<AppState>> {
    Router::new().route("/notes", get(list).post(create))
}

async fn list(db: Db<'_>) -> Result<Json<Vec<Note>>, ApiError> {
    let rows = sqlx::query_as::<_, (i64, String)>("select id, text from notes order by id");
    Ok(Json(rows.fetch_all(&*db).await?.into_iter().map(Note::from).collect()))
}

/// Both rows are committed before the 201 is sent, or neither is.
async fn create(
    mut tx: Tx<'_>,
    Json(note): Json<NewNote>,
) -> Result<(StatusCode, Json<Note>), ApiError> {
    let insert = sqlx::query("insert into notes (text) values (?)").bind(&note.text);
    let id = insert.execute(&mut **tx).await?.last_insert_rowid();
    sqlx::query("insert into outbox (id) values (?)").bind(id).execute(&mut **tx).await?;
    Ok((StatusCode::CREATED, Json(Note { id, text: note.text })))
}

struct ApiError(sqlx::Error);

impl From<sqlx::Error> for ApiError {
    fn from(error: sqlx::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        tracing::error!(error = self.0.to_string(), "request failed");
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    }
}
