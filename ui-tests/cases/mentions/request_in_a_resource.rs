use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = request.uri.to_string())]
    uri: String,
}

fn main() {}
