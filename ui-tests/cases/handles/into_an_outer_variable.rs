use lifespan_ui_tests::*;

async fn test() {
    let mut kept = None;
    AppState::builder().scope(async |app| kept = Some(app)).await.unwrap();
}

fn main() {}
