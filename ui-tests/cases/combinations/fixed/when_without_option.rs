use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    config: Config,
    #[resource(when = config.caching, acquire = Pool::connect().await?)]
    cache: Option<Pool>,
}
