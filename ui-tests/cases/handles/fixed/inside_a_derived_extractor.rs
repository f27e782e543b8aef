use lifespan_ui_tests::*;

#[derive(lifespan::Extract)]
struct Context<'a> {
    db: app_state::Db<'a>,
    method: axum::http::Method,
}

async fn handler(context: Context<'_>) {
    Handle::spawn(&context.db, async |db| db.close().await);
}
