use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    port: u16 = 8080,
}

fn main() {}
