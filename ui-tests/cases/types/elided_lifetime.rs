use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    name: std::borrow::Cow<'_, str>,
}

fn main() {}
