use lifespan_ui_tests::*;

async fn handler(db: app_state::Db<'_>) {
    let copy = Handle::hold(&db);
    tokio::spawn(async move { copy.close().await });
}
