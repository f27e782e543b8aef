use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    name: Option<String>,
}
