use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    hits: std::cell::Cell<u64>,
}

fn main() {}
