use lifespan_ui_tests::*;

async fn job() {
    let _ = AppState::builder().run(async |app| app.tx().commit().await).await;
}

fn main() {}
