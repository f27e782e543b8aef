use lifespan_ui_tests::*;
use std::sync::OnceLock;

static APP: OnceLock<Link<AppState>> = OnceLock::new();

async fn handler(app: Handle<'_, AppState>) {
    let _ = APP.set(Handle::link(&app));
}
