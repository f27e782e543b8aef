use lifespan_ui_tests::*;

async fn job() {
    let _kept = AppState::builder().run(async |app| app.db().size()).await.unwrap();
}
