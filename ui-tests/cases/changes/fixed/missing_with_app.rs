use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[task(run = { println!("{}", app.config().url); stop.await }, on_change = rebuild)]
    worker: Task,
}
