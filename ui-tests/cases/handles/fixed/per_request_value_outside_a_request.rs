use lifespan_ui_tests::*;

async fn job() {
    let _ = AppState::builder().run(async |app| app.db().begin().await?.commit().await).await;
}
