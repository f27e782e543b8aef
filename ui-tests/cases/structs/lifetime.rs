use lifespan_ui_tests::*;

#[lifespan]
struct AppState<'a> {
    #[input]
    name: &'a str,
}

fn main() {}
