use lifespan_ui_tests::*;
use std::sync::OnceLock;

static APP: OnceLock<Handle<'static, AppState>> = OnceLock::new();

async fn handler(app: Handle<'_, AppState>) {
    let _ = APP.set(app);
}

fn main() {}
