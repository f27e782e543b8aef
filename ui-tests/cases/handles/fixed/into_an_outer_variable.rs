use lifespan_ui_tests::*;

async fn test() {
    let mut kept = None;
    AppState::builder().scope(async |app| kept = Some(app.db().size())).await.unwrap();
}
