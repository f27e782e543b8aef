use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = 8080)]
    port: u16,
}
