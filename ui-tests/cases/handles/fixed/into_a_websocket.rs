use axum::{extract::WebSocketUpgrade, response::Response};
use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'static>, upgrade: WebSocketUpgrade) -> Response {
    upgrade.on_upgrade(async move |_socket| db.close().await)
}
