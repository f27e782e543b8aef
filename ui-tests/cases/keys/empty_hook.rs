use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[hook]
    greet: (),
}

fn main() {}
