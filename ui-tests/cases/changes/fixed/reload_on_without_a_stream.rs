use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload_on = futures_util::stream::once(Pool::lazy()))]
    config: Config,
}
