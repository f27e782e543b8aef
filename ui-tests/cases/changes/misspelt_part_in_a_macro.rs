use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[resource(acquire = format!("{}/notes", config.address.clone()), on_change = rebuild)]
    notes: String,
}

fn main() {}
