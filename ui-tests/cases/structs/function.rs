use lifespan_ui_tests::*;

#[lifespan]
async fn start() {}

fn main() {}
