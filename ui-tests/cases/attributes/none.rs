use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    config: Config,
}

fn start() {
    let _ = AppState::builder(Config::default());
}

fn main() {}
