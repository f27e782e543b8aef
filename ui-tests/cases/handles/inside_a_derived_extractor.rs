use lifespan_ui_tests::*;

#[derive(lifespan::Extract)]
struct Context<'a> {
    db: app_state::Db<'a>,
    method: axum::http::Method,
}

async fn handler(context: Context<'_>) {
    tokio::spawn(async move { context.db.close().await });
}

fn main() {}
