use lifespan_ui_tests::*;

#[lifespan]
#[derive(Clone, Debug)]
struct AppState {
    #[input]
    config: Config,
}

fn main() {}
