use lifespan_ui_tests::*;

#[lifespan::debug_handler]
async fn list(_db: &Pool) {}

fn main() {}
