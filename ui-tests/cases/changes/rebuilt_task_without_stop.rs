use lifespan_ui_tests::*;

#[lifespan]
struct AppState {
    #[resource(acquire = Config::default(), reload)]
    config: Config,
    #[task(run = { println!("{}", config.url); Jobs {}.run().await }, on_change = rebuild)]
    worker: Task,
}

fn main() {}
