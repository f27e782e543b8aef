use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[resource(acquire = config.url.len, on_change = rebuild)]
    length: usize,
}

fn main() {}
