use lifespan_ui_tests::*;

#[lifespan::debug_handler]
async fn create(_text: String, _db: app_state::Db<'_>) {}

fn main() {}
