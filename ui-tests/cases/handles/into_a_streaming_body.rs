use axum::body::Body;
use futures_util::stream;
use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'_>) -> Body {
    Body::from_stream(stream::once(async move { db.ping().await.map(|()| "pong") }))
}

fn main() {}
