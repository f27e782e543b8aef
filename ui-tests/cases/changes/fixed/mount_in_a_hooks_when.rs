use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[mount(with = Settings::builder())]
    settings: Settings,
    #[hook(when = settings.config().caching, on_startup = (), on_change = keep)]
    warm_up: (),
}
