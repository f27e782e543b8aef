use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[resource(acquire = Pool::open(&config.url).await?, on_change = rebuild)]
    db: Pool,
}
