use lifespan_ui_tests::*;

#[lifespan]
#[derive(Debug)]
struct AppState {
    #[input]
    config: Config,
}
