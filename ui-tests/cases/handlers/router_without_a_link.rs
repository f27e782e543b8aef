use lifespan_ui_tests::*;

#[lifespan::debug_handler(state = ())]
async fn list(_db: app_state::Db<'_>) {}

fn main() {}
