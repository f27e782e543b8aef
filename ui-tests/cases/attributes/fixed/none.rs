use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
}

fn start() {
    let _ = AppState::builder(Config::default());
}
