use lifespan_ui_tests::*;

async fn test() {
    let running = AppState::builder().start().await.unwrap();
    running.handle().db().size();
    running.shutdown().await.unwrap();
}
