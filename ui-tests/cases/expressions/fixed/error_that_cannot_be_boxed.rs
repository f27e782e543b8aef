use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = std::env::args().nth(1).ok_or("give a name")?)]
    name: String,
}
