use lifespan_ui_tests::*;

#[lifespan::debug_handler(state = Link<AppState>)]
async fn list(_db: app_state::Db<'_>) {}
