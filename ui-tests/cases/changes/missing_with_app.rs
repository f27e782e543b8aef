use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[task(run = { println!("{}", app.config().url); stop.await })]
    worker: Task,
}

fn main() {}
