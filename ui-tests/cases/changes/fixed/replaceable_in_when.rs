use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[resource(when = config.caching, acquire = Pool::connect().await?, on_change = keep)]
    cache: Option<Pool>,
}
