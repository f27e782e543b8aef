use lifespan_ui_tests::*;

#[lifespan(concurrent)]
struct AppState {
    #[input]
    config: Config,
}
