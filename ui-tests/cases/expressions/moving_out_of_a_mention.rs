use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
    #[resource(acquire = config.url)]
    url: String,
}

fn main() {}
