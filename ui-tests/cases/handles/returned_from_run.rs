use lifespan_ui_tests::*;

async fn job() {
    let _kept = AppState::builder().run(async |app| (app, 0)).await.unwrap();
}

fn main() {}
