use lifespan_ui_tests::*;

#[lifespan(concurent)]
struct AppState {
    #[input]
    config: Config,
}

fn main() {}
