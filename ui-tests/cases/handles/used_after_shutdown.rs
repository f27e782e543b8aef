use lifespan_ui_tests::*;

async fn test() {
    let running = AppState::builder().start().await.unwrap();
    let app = running.handle();
    running.shutdown().await.unwrap();
    app.db().size();
}

fn main() {}
