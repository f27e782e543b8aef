use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    plan: String,
}

fn main() {}
