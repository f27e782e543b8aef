//! The HTTP API.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use lifespan::Link;

use super::AppState;
use super::app_state::{Db, Tx};
use super::notes::{self, NewNote, Note};

pub fn router() -> Router<Link<AppState>> {
    Router::new().route("/notes", get(list).post(create))
}

async fn list(db: Db<'_>) -> Result<Json<Vec<Note>>> {
    Ok(Json(notes::all(&db).await?))
}

/// `tx` is committed before the 201 is sent. If that fails, the client gets a 500 instead.
async fn create(mut tx: Tx<'_>, Json(new): Json<NewNote>) -> Result<(StatusCode, Json<Note>)> {
    Ok((StatusCode::CREATED, Json(notes::add(&mut tx, new).await?)))
}

type Result<T> = std::result::Result<T, ApiError>;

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
