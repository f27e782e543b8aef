use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
}
