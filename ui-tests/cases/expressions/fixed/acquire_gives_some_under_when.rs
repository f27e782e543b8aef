use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(when = cfg!(unix), acquire = Pool::connect().await?)]
    cache: Option<Pool>,
}
