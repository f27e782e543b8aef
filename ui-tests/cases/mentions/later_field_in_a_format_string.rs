use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = format!("localhost:{port}"))]
    address: String,
    #[input]
    port: u16,
}

fn main() {}
