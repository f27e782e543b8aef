use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'_>) {
    let copy = db.clone();
    tokio::spawn(async move { copy.close().await });
}

fn main() {}
