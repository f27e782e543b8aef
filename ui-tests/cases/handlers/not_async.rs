use lifespan_ui_tests::*;

#[lifespan::debug_handler]
fn list(_db: app_state::Db<'_>) {}

fn main() {}
