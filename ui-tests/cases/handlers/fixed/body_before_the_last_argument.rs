use lifespan_ui_tests::*;

#[lifespan::debug_handler]
async fn create(_db: app_state::Db<'_>, _text: String) {}
