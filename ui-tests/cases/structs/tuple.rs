use lifespan_ui_tests::*;

#[lifespan]
struct AppState(#[input] Config);

fn main() {}
