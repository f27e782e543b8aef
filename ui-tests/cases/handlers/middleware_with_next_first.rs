use axum::{extract::Request, middleware::Next, response::Response};
use lifespan_ui_tests::*;

#[lifespan::debug_handler]
async fn audit(_db: app_state::Db<'_>, next: Next, request: Request) -> Response {
    next.run(request).await
}

fn main() {}
