use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(blocking, acquire = std::fs::read_to_string("motd")?)]
    motd: String,
}
