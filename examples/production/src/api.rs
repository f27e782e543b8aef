//! The HTTP API.

use axum::extract::{DefaultBodyLimit, Path};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use lifespan::Link;
use serde::Deserialize;
use tracing::instrument;

use crate::Service;
use crate::cache;
use crate::note::Note;
use crate::service::extract::{Cache, Pool};

/// Well under the 1 MiB that NATS accepts, since a note that it refused would block the outbox.
const LARGEST_BODY: usize = 64 * 1024;

pub fn router() -> Router<Link<Service>> {
    Router::new()
        .route("/notes", post(create))
        .route("/notes/{id}", get(read))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
}

#[derive(Deserialize)]
struct NewNote {
    text: String,
}

#[instrument(name = "POST /notes", skip_all, fields(otel.kind = "server"))]
async fn create(pool: Pool<'_>, Json(NewNote { text }): Json<NewNote>) -> ApiResult {
    // One statement, so both rows are committed before the 201 is sent, or neither is.
    const INSERT: &str = "
        with note as (insert into notes (text) values ($1) returning id)
        insert into outbox select id from note returning id";

    // PostgreSQL cannot store one.
    if text.contains('\0') {
        return Ok((StatusCode::UNPROCESSABLE_ENTITY, "text contains a NUL").into_response());
    }
    let id = sqlx::query_scalar(INSERT).bind(&text).fetch_one(&*pool).await?;
    Ok((StatusCode::CREATED, Json(Note { id, text })).into_response())
}

/// The cache is `None` until Redis has first been reached, and gives errors when it goes away later.
/// Either way the answer comes from PostgreSQL.
#[instrument(name = "GET /notes/{id}", skip_all, fields(otel.kind = "server"))]
async fn read(pool: Pool<'_>, mut cache: Option<Cache<'_>>, Path(id): Path<i64>) -> ApiResult {
    if let Some(connected) = &cache {
        match cache::get(connected, id).await {
            Ok(Some(note)) => return Ok(([("x-cache", "hit")], Json(note)).into_response()),
            Ok(None) => {}
            Err(error) => {
                tracing::debug!(error = error.to_string(), "cannot read the cache");
                cache = None;
            }
        }
    }
    let select = sqlx::query_scalar("select text from notes where id = $1");
    let Some(text) = select.bind(id).fetch_optional(&*pool).await? else {
        return Ok(StatusCode::NOT_FOUND.into_response());
    };
    let note = Note { id, text };
    if let Some(cache) = cache
        && let Err(error) = cache::put(&cache, &note).await
    {
        tracing::debug!(error = error.to_string(), "cannot fill the cache");
    }
    Ok(([("x-cache", "miss")], Json(note)).into_response())
}

type ApiResult = Result<Response, ApiError>;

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
