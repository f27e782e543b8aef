use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
    #[resource(acquire = Pool::open(&config.url).await?)]
    db: Pool,
}
