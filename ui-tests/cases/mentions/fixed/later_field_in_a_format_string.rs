use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    port: u16,
    #[resource(acquire = format!("localhost:{port}"))]
    address: String,
}
