use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload_on = Pool::lazy())]
    config: Config,
}

fn main() {}
