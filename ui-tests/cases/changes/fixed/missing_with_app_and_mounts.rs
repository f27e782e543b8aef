use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[mount(with = Settings::builder())]
    settings: Settings,
    #[mount(with = Settings::builder())]
    defaults: Settings,
    #[task(run = { println!("{}", app.settings().config().url); stop.await }, on_change = keep)]
    worker: Task,
}
