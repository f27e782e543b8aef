use lifespan_ui_tests::*;

async fn test() {
    let _kept = AppState::builder().scope(async |app| app.db().size()).await.unwrap();
}
