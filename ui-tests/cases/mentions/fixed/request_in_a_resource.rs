use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[per_request(acquire = request.uri.to_string())]
    uri: String,
}
