use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'_>) {
    tokio::spawn(async move { db.close().await });
}

fn main() {}
