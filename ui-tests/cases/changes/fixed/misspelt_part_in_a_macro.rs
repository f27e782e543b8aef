use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[resource(acquire = format!("{}/notes", config.url.clone()), on_change = rebuild)]
    notes: String,
}
