use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[input]
    cache_url: Option<String>,
    #[resource(when = cache_url.is_some(), acquire = Pool::connect().await?)]
    cache: Option<Pool>,
}
