use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    hits: std::sync::Mutex<u64>,
}
